"""Finds the replies of a conversation that can be replayed, and makes steps of them."""

import json
from collections.abc import Sequence
from itertools import dropwhile, takewhile
from typing import Any

from optimizer.conversations.conversation import RecordedCall, RecordedMessage, RecordedStep
from optimizer.conversations.formats.messages import NO_RESULT, UNPARSED
from optimizer.conversations.tool_names import ToolNames
from optimizer.files import digest
from optimizer.surface.surface import estimate_tokens
from optimizer.trace import Call, Message

MAX_PREFIX_TOKENS = 100_000  # Leaves room for tools and a reply in a context of 128,000.


def replies(
    messages: Sequence[RecordedMessage], names: ToolNames, is_short: bool = False
) -> list[tuple[int, int, str | None]]:
    """Returns for each reply its position, that without system messages, and why it is no step.

    The tokens of a conversation that is known to be short are not counted.
    """
    found = []
    tokens = prompts = 0
    has_user = lacks_result = is_models_turn = False
    for position, message in enumerate(messages):
        calls = message.calls
        if message.role == "assistant":
            is_known, is_unparsed, is_unanswered = not calls, False, False
            for call in calls:
                is_known |= bool(names.find(call.tool))
                is_unparsed |= UNPARSED in call.arguments
                is_unanswered |= call.result == NO_RESULT
            problem = None
            if not (has_user and is_models_turn):
                problem = "it follows no message of the user"
            elif lacks_result:
                problem = "an earlier call has no result"
            elif not is_known:
                problem = "it calls only other tools"
            elif is_unparsed:
                problem = "its arguments are not a JSON object"
            elif tokens > MAX_PREFIX_TOKENS:
                problem = f"over {MAX_PREFIX_TOKENS:,} tokens come before it"
            found.append((position, position - prompts, problem))
            is_models_turn = bool(calls)
            lacks_result |= has_user and is_unanswered
        elif message.role == "user":
            has_user = is_models_turn = True
        else:
            prompts += 1
        if not is_short:
            tokens += estimate_tokens(message.content)
            for call in calls if has_user else ():
                tokens += estimate_tokens(call.result) + estimate_tokens(str(call.arguments))
    return found


def cleaned(messages: Sequence[RecordedMessage], names: ToolNames) -> list[Message]:
    """Gives tools their known names, and makes every text one that can be sent."""

    def clean(call: RecordedCall) -> Call:
        result = "" if call.result == NO_RESULT else call.result
        tool, arguments, result = _sendable([names.mapped(call.tool), call.arguments, result])
        return Call(tool, arguments, result, call.is_error)

    return [
        Message(m.role, _sendable(m.content), tuple(map(clean, m.calls)) or None) for m in messages
    ]


def step_at(
    messages: Sequence[Message], position: int, group: str, where: str, succeeded: bool | None
) -> RecordedStep:
    before, action = messages[:position], messages[position]
    system = "\n\n".join(dict.fromkeys(m.content for m in before if m.role == "system"))
    # A greeting that opens the conversation is dropped, as some providers want the user first.
    dialogue = dropwhile(lambda message: message.role != "user", before)
    prefix = tuple(message for message in dialogue if message.role != "system")
    later = takewhile(lambda message: message.role != "user", messages[position + 1 :])
    later_calls = tuple(call for message in later for call in message.calls or ())
    asked = [(call.tool, call.arguments) for call in action.calls or ()]
    name = digest([before, action.content, asked])[:16]
    return RecordedStep(group, name, where, system, prefix, action, later_calls, succeeded)


def _sendable(value: Any) -> Any:
    """A log that cuts a text may leave half an emoji, and Python's JSON may hold NaN."""
    text = json.dumps(value, ensure_ascii=False).encode(errors="replace")
    return json.loads(text, parse_constant=str)
