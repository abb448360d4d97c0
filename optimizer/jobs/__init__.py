"""What each command does: it opens the parts that it needs, and puts them together."""
