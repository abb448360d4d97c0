"""Edits that are not text: they change a tool's signature, errors or results. No I/O."""
