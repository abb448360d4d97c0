"""Edits that are not text: of a tool's signature, its errors and its results. No I/O."""
