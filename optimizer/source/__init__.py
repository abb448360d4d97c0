"""Finds the surface's text in the user's source files, and makes the patch that changes it."""
