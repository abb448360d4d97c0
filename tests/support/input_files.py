"""Writing a user's input file, and checking the error that reading it gives."""

import pytest

from optimizer.errors import InputError


def write(folder, name, text):
    path = folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def error_of(read, path, *more):
    """Returns the message, which must be one line that starts with the path."""
    with pytest.raises(InputError) as raised:
        read(path, *more)
    assert str(raised.value).startswith(str(path)) and "\n" not in str(raised.value)
    return str(raised.value)
