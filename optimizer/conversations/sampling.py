"""Samples the steps of recorded conversations, in one pass and in bounded memory."""

import sqlite3
from collections.abc import Collection, Iterator
from contextlib import closing
from itertools import groupby
from pathlib import Path

from optimizer.conversations.bodies import Bodies
from optimizer.conversations.candidates import Candidates, Choice
from optimizer.conversations.conversation import RecordedStep, Sample
from optimizer.conversations.features import ParameterBits
from optimizer.conversations.formats.registry import FORMATS
from optimizer.conversations.joining import Joined, Parts
from optimizer.conversations.reading import read_conversations
from optimizer.conversations.recorded_tools import RecordedTools
from optimizer.conversations.remarks import Remarks
from optimizer.conversations.selection import choose
from optimizer.conversations.shortlist import shortlist
from optimizer.conversations.steps import cleaned, step_at
from optimizer.conversations.summary import read_replies
from optimizer.conversations.tool_names import ToolNames
from optimizer.errors import InputError, some

_CACHE_KB = 64_000  # Ids arrive in no order, so their index should fit. A sort takes as much again.


def sample_steps(path: Path, limit: int, seed: int, tools: Collection[str] | None = None) -> Sample:
    """Returns up to `limit` steps of a file or folder, ordered by group.

    With `tools`, calls get those names, and a step that calls only other tools is left out.
    """
    try:
        # SQLite keeps a database with no name in a private temporary file, which it unlinks.
        with closing(sqlite3.connect("")) as db:
            db.execute(f"PRAGMA cache_size = -{_CACHE_KB}")
            return _sample(db, path, limit, seed, ToolNames(tools))
    except sqlite3.OperationalError as error:
        fix = "Free some space, or set TMPDIR to a folder that has it."
        raise InputError(f"{path}: cannot sort the traces on disk ({error}). {fix}") from None


def _sample(db: sqlite3.Connection, path: Path, limit: int, seed: int, names: ToolNames) -> Sample:
    remarks, bits = Remarks(), ParameterBits()
    parts = Parts(db, names, remarks)
    tools = _store(path, parts, names, remarks)
    steps_read = 0

    def counted() -> Iterator[Joined]:
        nonlocal steps_read
        for part in parts.joined():
            if part.succeeded is not False:
                steps_read += _count(part, parts.bodies, remarks)
                yield part

    rows = shortlist(db, counted(), bits, seed)
    candidates = Candidates(db, names, bits, seed)
    for row in rows:
        candidates.add(parts.labels(row), parts.bodies.load(row)[1])
    conversations, failed = parts.counts()
    lines = remarks.lines()
    if not rows:
        raise InputError(_nothing_usable(path, conversations, failed, lines))
    if merged := names.merged():
        lines.append(f"Several recorded names were taken for one tool: {some(merged)}.")
    chosen = _steps(choose(candidates, limit), parts.bodies, names)
    steps = sorted(chosen, key=lambda step: (step.group, step.id))
    varying = tools.changed(), tools.personal()
    return Sample(steps, tools.latest(), conversations, failed, steps_read, lines, *varying)


def _store(path: Path, parts: Parts, names: ToolNames, remarks: Remarks) -> RecordedTools:
    """Stores all that is read, and returns the recorded tools."""
    tools = RecordedTools()
    for found in read_conversations(path, remarks, parts.add_outcome):
        parts.add(found)
        for tool in found.tools:
            tools.add(names.mapped(tool["name"]), tool, found.id or found.where)
    return tools


def _count(part: Joined, bodies: Bodies, remarks: Remarks) -> int:
    """Counts the replies that no earlier part has, and remarks on those that are no steps."""
    count, where = 0, ""
    for number, problem in read_replies(part.replies):
        if number >= part.shared:
            count += 1
            if problem:
                what = f"left out, as {problem}"
                if not where and remarks.wants_place("step", what):
                    where = bodies.load(part.row)[0]
                remarks.add("step", what, where)
    return count


def _steps(chosen: list[Choice], bodies: Bodies, names: ToolNames) -> Iterator[RecordedStep]:
    for row, choices in groupby(sorted(chosen, key=lambda one: one.row), lambda one: one.row):
        where, recorded = bodies.load(row)
        messages = cleaned(recorded, names)
        for one in choices:
            succeeded = None if one.succeeded is None else bool(one.succeeded)
            yield step_at(messages, one.position, one.group.hex(), where, succeeded)


def _nothing_usable(path: Path, conversations: int, failed: int, remarks: list[str]) -> str:
    causes = " ".join(remarks[:3])
    if conversations and failed == conversations:
        fix = "Add some that succeeded, or that have no outcome."
        return f"{path}: each of its conversations ({failed:,}) is recorded as a failure. {fix}"
    if conversations:
        causes = causes or "They hold no reply of the model."
        fix = "Record whole conversations, with the replies and the results of calls."
        return f"{path}: no step of its conversations can be replayed. {causes}\n{fix}"
    formats = "; ".join(one.name for one in FORMATS)
    causes = causes or "It holds no messages."
    return f"{path}: no conversation was found. {causes}\nGive JSON, JSONL or CSV of: {formats}."
