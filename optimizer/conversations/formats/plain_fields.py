"""Finds a conversation's id, task and outcome under the names that teams give them."""

import math
from collections.abc import Collection
from typing import Any

from optimizer.conversations.formats.base import Record

_Names = dict[str, int]
"""Each with its rank. A record has few fields, so those are looked up among the names."""


def _ranked(*names: str) -> _Names:
    return {name: rank for rank, name in enumerate(names)}


_IDS = _ranked(
    *("conversation_id", "conversationId", "thread_id", "threadId", "chat_id", "chatId"),
    *("session_id", "sessionId", "episode_id", "trace_id", "traceId"),
)
_TASKS = _ranked("task_id", "taskId", "case_id", "instance_id", "problem_id")
# A verdict comes before a number, whose scale is a guess.
_OUTCOMES = _ranked(
    *("success", "succeeded", "successful", "is_success", "passed", "pass", "resolved"),
    *("correct", "is_correct", "outcome", "verdict", "reward", "score", "feedback"),
    *("user_feedback", "thumbs_up", "thumbs", "rating"),
)
_INNER_OUTCOMES = _ranked(*_OUTCOMES, "value", "label", "status", "type")
_HOLDERS = _ranked("metadata", "meta", "info", "reward_info", "evaluation", "eval", "result")
_WORDS = {
    **dict.fromkeys(("true", "yes", "ok", "success", "succeeded", "successful", "pass"), True),
    **dict.fromkeys(("passed", "resolved", "solved", "correct", "good", "positive", "up"), True),
    **dict.fromkeys(("thumbsup", "like", "liked", "helpful", "completed", "👍"), True),
    **dict.fromkeys(("false", "no", "error", "failure", "failed", "fail", "unsuccessful"), False),
    **dict.fromkeys(("unresolved", "unsolved", "incorrect", "wrong", "bad", "negative"), False),
    **dict.fromkeys(("down", "thumbsdown", "dislike", "disliked", "unhelpful", "👎"), False),
    **dict.fromkeys(("nothelpful", "notresolved", "abandoned", "timeout"), False),
}
PASSING = 0.5  # As for a case's fractional score.
UNKNOWN_OUTCOME = "its outcome is not true, false, a known word or a number up to 1"


def conversation_id(record: Record) -> str:
    """A bare `id` is not used: it is as often a request's, or a row's number in its file."""
    return _first_id(_values(record, _IDS))


def task_id(record: Record) -> str | None:
    return _first_id(_values(record, _TASKS)) or None


def recorded_outcomes(record: Record) -> list[bool | None]:
    """What each field for an outcome says, the surest first. None is one that is not understood."""
    return [_outcome(value) for value in _values(record, _OUTCOMES)]


def labels_of(record: Record) -> Record:
    """The fields that name or rate a record, which also hold for what is inside it."""
    labels = {"conversation_id": conversation_id(record), "task_id": task_id(record)}
    known = [one for one in recorded_outcomes(record) if one is not None]
    # The last name of an outcome, so that one of the inner record's own comes first.
    outcome = {[*_OUTCOMES][-1]: known[0]} if known else {}
    return {key: name for key, name in labels.items() if name} | outcome


def _first_id(values: list[Any]) -> str:
    """A table of pandas writes the id 7 as 7.0, and a missing one as NaN."""
    for value in values:
        is_id = isinstance(value, (str, int)) or (isinstance(value, float) and math.isfinite(value))
        if is_id and (name := str(value).removesuffix(".0")):
            return name
    return ""


def _values(record: Record, names: _Names) -> list[Any]:
    holders = [record]
    for key in _keys_in(record, _HOLDERS):
        if isinstance(record[key], dict):
            holders.append(record[key])
    values = []
    for holder in holders:
        for key in _keys_in(holder, names):
            if holder[key] not in (None, "", {}):
                values.append(holder[key])
    return values


def _keys_in(record: Record, names: _Names) -> Collection[str]:
    found = record.keys() & names.keys()
    return sorted(found, key=names.__getitem__) if len(found) > 1 else found


def _outcome(value: Any) -> bool | None:
    if isinstance(value, dict):
        inner = _values(value, _INNER_OUTCOMES)
        return next((one for one in map(_outcome, inner) if one is not None), None)
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            return _WORDS.get("".join(c for c in value.lower() if c not in " _-"))
    # Above 1 the scale is not known: 4 may be out of 5, or out of 100.
    return value >= PASSING if isinstance(value, (int, float)) and value <= 1 else None
