"""A run's folder: the stored formats, a reviewer's decisions, and the history of earlier runs."""
