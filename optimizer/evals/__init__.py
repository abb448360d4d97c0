"""Cases, the files that hold them, and the scorers."""
