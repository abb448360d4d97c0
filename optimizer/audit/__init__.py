"""Rules for tool results and errors. None needs a model."""
