"""What counting and shortlisting need to know of a conversation, so that they need not load it."""

import marshal
from collections.abc import Callable, Sequence

from optimizer.conversations.conversation import RecordedMessage
from optimizer.conversations.features import REPLY, paths_of
from optimizer.conversations.steps import MAX_PREFIX_TOKENS, replies
from optimizer.conversations.tool_names import ToolNames

Reply = tuple[int, str | None]
"""Its number among all messages but the system's, and why it is no step."""
Use = tuple[str, tuple[str, ...], bool]
"""A step's tool, the parameters that it gives, and whether it is a second choice for them."""

read_replies: Callable[[bytes], list[Reply]] = marshal.loads
read_uses: Callable[[bytes], list[Use]] = marshal.loads


def summarised(
    messages: Sequence[RecordedMessage], size: int, names: ToolNames
) -> tuple[bytearray, bytearray]:
    """Returns the replies and the distinct uses, as they are stored.

    `size` is that of the packed messages, none of whose bytes stands for two tokens.
    """
    numbered: list[Reply] = []
    uses: dict[Use, None] = {}
    for position, number, problem in replies(messages, names, 2 * size < MAX_PREFIX_TOKENS):
        numbered.append((number, problem))
        if problem:
            continue
        calls = messages[position].calls
        if not calls:
            uses[REPLY, (), not messages[position - 1].calls] = None
        for call in calls:
            if tool := names.find(call.tool):
                uses[tool, tuple(paths_of(call.arguments)), call.is_error] = None
    # Version 2 does not depend on which objects are shared, so equal uses get equal bytes.
    return bytearray(marshal.dumps(numbered)), bytearray(marshal.dumps([*uses], 2))
