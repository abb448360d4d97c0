"""Confidence intervals, a sequential test and a sparse regression. None knows about agents."""
