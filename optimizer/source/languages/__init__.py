"""One reader for each language in which tools are written."""
