"""Turns clusters and ideas into edits that are worth trying."""
