"""Idea files: what engineers believe would help, for the search to test."""
