"""The surface, its instructions, and the edits that make candidates of it. No I/O."""
