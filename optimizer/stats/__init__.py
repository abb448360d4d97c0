"""Intervals, sequential tests and a sparse regression. They know nothing of agents."""
