"""Exit statuses."""

FINISHED, REGRESSED, BAD_INPUT, INCOMPLETE = range(4)
