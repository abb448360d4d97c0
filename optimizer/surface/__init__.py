"""The surface, its instructions, and the edits that turn it into candidates. No I/O."""
