"""What counting and shortlisting need to know of a conversation, so that they need not load it."""

import marshal
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from optimizer.conversations.conversation import RecordedMessage
from optimizer.conversations.features import REPLY, paths_of
from optimizer.conversations.steps import MAX_PREFIX_TOKENS, replies
from optimizer.conversations.tool_names import ToolNames


class Summary(NamedTuple):
    replies: list[tuple[int, str | None]]
    """For each: its number among all messages but the system's, and why it is no step."""
    uses: list[tuple[str, list[str], bool]]
    """For each call or answer of a step: the tool, its parameters, and if it is a second choice."""


def summarised(messages: Sequence[RecordedMessage], size: int, names: ToolNames) -> bytes:
    """`size` is that of the packed messages, none of whose bytes stands for two tokens."""
    numbered = []
    uses: list[tuple[str, list[str], bool]] = []
    for position, number, problem in replies(messages, names, 2 * size < MAX_PREFIX_TOKENS):
        numbered.append((number, problem))
        if problem:
            continue
        calls = messages[position].calls
        if not calls:
            uses.append((REPLY, [], not messages[position - 1].calls))
        for call in calls:
            if tool := names.find(call.tool):
                uses.append((tool, paths_of(call.arguments), call.is_error))
    # Version 2 does not depend on which objects are shared, so equal summaries get equal bytes.
    return marshal.dumps((numbered, uses), 2)


@lru_cache(1024)  # Short conversations have few different summaries.
def read_summary(stored: bytes) -> Summary:
    return Summary(*marshal.loads(stored))
