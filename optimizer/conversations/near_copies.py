"""Digests that tell which steps are copies of one another."""

import re
from collections.abc import Iterator, Sequence

from optimizer.conversations.conversation import RecordedMessage
from optimizer.conversations.joining import canonical, encoded, short_digest
from optimizer.conversations.tool_names import ToolNames

_DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"0" * 9)
_ZERO = ord("0")
_ID = re.compile(rb"(?<![\w-])[A-Za-z_-]*+0(?:[\w-]|[.,:]0)*+")


def copy_keys(
    messages: Sequence[RecordedMessage], names: ToolNames
) -> Iterator[tuple[bytes, bytes]]:
    """Yields a template and a variant for each message.

    Steps share a template if the dialogue up to them differs only in ids, numbers, case and
    spacing. They also share a variant if their latest calls have the same arguments.
    """
    template = arguments = b""
    for message in messages:
        if message.role != "system":
            text = encoded(message.content)
            if message.calls:
                asked = [(names.mapped(call.tool), call.arguments) for call in message.calls]
                arguments = encoded(canonical(asked))
                # The words around a call vary from trial to trial, and are not what is scored.
                text = _masked(arguments) + b"".join(encoded(name) for name, _ in asked)
            else:
                text = _masked(text)
            template = short_digest(template + text)
        is_reply = message.role == "assistant"
        yield template, short_digest(template + b"".join(arguments.split())) if is_reply else b""


def _masked(text: bytes) -> bytes:
    # A pattern run over the whole text would take most of the time of sampling.
    words = text.lower().translate(_DIGITS_AS_ZERO).split()
    return b"".join([_ID.sub(b"0", word) if _ZERO in word else word for word in words])
