"""How the agent uses each tool: how often it calls it, and whether anything comes of that."""

import json
import re
from collections import Counter
from collections.abc import Container, Iterable, Sequence
from typing import Literal

from pydantic import BaseModel

from optimizer.evals.cases import Case
from optimizer.trace import Trace

RARE_SHARE = 0.1  # Of rollouts. A tool below it may be one that the agent could do without.
ABANDONED_SHARE, MIN_ABANDONED = 0.5, 2  # Once is an accident, and so is a minority of times.
_WORD = re.compile(r"\w{3,}|\d+")  # Shorter words turn up in any answer.


class ToolUse(BaseModel):
    name: str
    rollouts: int
    called: int
    """The rollouts that called it."""
    abandoned: int
    """Those of them that went on to another tool, and used nothing from this one."""
    flags: list[Literal["uncalled", "rare", "abandoned"]] = []


def tool_use(
    tools: Iterable[str], attempts: Sequence[tuple[Case, Trace]], needed: Container[str]
) -> list[ToolUse]:
    """A `needed` tool is never flagged as abandoned: a result can be used without being quoted."""
    called = Counter(tool for _, trace in attempts for tool in {c.tool for c in trace.calls})
    dropped = Counter(tool for case, trace in attempts for tool in abandoned(case, trace))
    uses = []
    for name in tools:
        use = ToolUse(
            name=name, rollouts=len(attempts), called=called[name], abandoned=dropped[name]
        )
        if use.called < RARE_SHARE * use.rollouts:
            use.flags.append("rare" if use.called else "uncalled")
        if use.abandoned >= max(MIN_ABANDONED, ABANDONED_SHARE * use.called) and name not in needed:
            use.flags.append("abandoned")
        uses.append(use)
    return uses


def abandoned(case: Case, trace: Trace) -> set[str]:
    """Returns the tools that the agent left for another, with no sign of using their results.

    The sign is a word in a later argument or in the answer. It counts for the latest turn whose
    results had it: an agent that fetches the same again from another tool had no use for the first.
    """
    own_words = _words(case.question)
    sources: dict[str, set[str]] = {}
    # A blocked call never had its chance, and an expected one is what the case asks for.
    useful = {call.tool for call in trace.calls if call.blocked}
    useful |= {one.tool for call in case.calls or () for one in call.options}
    latest: set[str] = set()
    for turn in trace.turns:
        said = _words(_values([c.arguments for c in turn.calls]) if turn.calls else turn.text)
        useful.update(tool for word in said for tool in sources.get(word, ()))
        own_words |= said
        returned: dict[str, set[str]] = {}
        for call in turn.calls:
            for word in () if call.is_error else _words(call.result) - own_words:
                returned.setdefault(word, set()).add(call.tool)
        sources |= returned
        latest = {call.tool for call in turn.calls} or latest
    return {call.tool for call in trace.calls} - useful - latest


def _values(value: object) -> str:
    if isinstance(value, dict | list):
        return " ".join(map(_values, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else json.dumps(value)


def _words(text: str) -> set[str]:
    return set(_WORD.findall(text.casefold()))
