"""From a record's keys, as other tools and people spell them, to a case's."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from optimizer.errors import nearest
from optimizer.evals.cases import Case

KEYS = (*Case.model_fields, "gold_sql", "arguments", "accepted")
# A name that could mean something else counts only where no plainer one is given.
_PLAIN, _VAGUE = 1, 2
_ALIASES = {
    "id": ("caseid testid taskid questionid qid", ""),
    "question": ("query prompt userquery userinput userprompt userquestion", "input task"),
    "answer": (
        "expectedanswer correctanswer goldanswer expectedoutput expectedresponse groundtruth "
        "referenceanswer goldrows expected ideal",
        "response output reference target gold",
    ),
    "calls": ("expectedcalls expectedtool expectedtools expectedtoolcalls", "tool toolcalls"),
    "forbidden": ("forbiddentool forbiddentools forbiddencalls", ""),
    "arguments": ("expectedarguments expectedargs expectedparameters expectedparams", ""),
    "judge": ("rubric", ""),
    "messages": ("history", ""),
}
_MEANINGS = {
    name: (key, rank)
    for key, ranks in _ALIASES.items()
    for rank, names in zip((_PLAIN, _VAGUE), ranks, strict=True)
    for name in names.split()
} | {key.replace("_", ""): (key, 0) for key in KEYS}
_OFTEN_MISSPELT = {
    "id",
    "question",
    "answer",
    "tolerance",
    "calls",
    "forbidden",
    "judge",
    "scorer",
    "group",
}
_TYPO_SIMILARITY = 0.8  # Close enough for "anwser" and "call", but not for "tools" or "notes".


def folded(name: object) -> str:
    return re.sub(r"[\s_-]", "", str(name)).casefold()


class Columns:
    def __init__(self, mapped: Mapping[str, str] | None = None) -> None:
        """`mapped` has the user's names for some of our keys. Nothing else stands for those."""
        mapped = mapped or {}
        self._meanings = {n: found for n, found in _MEANINGS.items() if found[0] not in mapped}
        self._meanings |= {folded(name): (key, 0) for key, name in mapped.items()}
        self._theirs = {*mapped}

    def key(self, name: object) -> str | None:
        return self._meanings.get(folded(name), (None,))[0]

    def has_question(self, names: Iterable[object]) -> bool:
        return any(self.key(name) == "question" for name in names)

    def sort(self, record: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Our fields, and the rest. Raises ValueError."""
        ranked = sorted(
            (found[1], order, found[0], name)
            for order, name in enumerate(record)
            if (found := self._meanings.get(folded(name)))
        )
        taken: dict[str, tuple[int, str]] = {}
        # Beside another way to score, a "reference" or an "output" is a note.
        is_scored = any(key in ("calls", "checks", "judge", "scorer") for *_, key, _ in ranked)
        for rank, _, key, name in ranked:
            if key in taken and taken[key][0] == rank:
                if not rank:
                    raise ValueError(f'"{key}" is given twice. Remove one')
                raise ValueError(
                    f'"{taken[key][1]}" and "{name}" could both be the {key}. '
                    f'Choose in [eval]: columns = {{ {key} = "{name}" }}'
                )
            if not (key == "answer" and rank == _VAGUE and is_scored):
                taken.setdefault(key, (rank, name))
        used = {name for _, name in taken.values()}
        rest = {name: value for name, value in record.items() if name not in used}
        absent = _OFTEN_MISSPELT - taken.keys() - self._theirs
        for name in rest:
            if folded(name) != "score" and (meant := nearest(name, absent, _TYPO_SIMILARITY)):
                raise ValueError(f'unknown key "{name}". Did you mean "{meant}"?')
        return {key: record[name] for key, (_, name) in taken.items()}, rest
