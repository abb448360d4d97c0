"""The ways to score an attempt at a case."""
