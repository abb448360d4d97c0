"""`stripback review`: a run's pages on loopback, with actions."""
