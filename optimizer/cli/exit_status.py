"""The exit statuses of all commands."""

from optimizer.errors import Incomplete, InputError

FINISHED, REGRESSED, BAD_INPUT, INCOMPLETE = range(4)


def status_of(error: InputError | Incomplete) -> int:
    return BAD_INPUT if isinstance(error, InputError) else INCOMPLETE
