"""Two candidates compared on fresh trials, and the verdict."""
