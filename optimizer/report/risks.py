"""Why a proposed change could do harm that its check did not show.

It goes by the proposal alone, so that a decision never moves a change on the page.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from optimizer.errors import some
from optimizer.report.wording import noun
from optimizer.runs.folder import RunFolder
from optimizer.runs.review import Change
from optimizer.surface.edits import DEFERRAL, Edit
from optimizer.surface.rules_of_thumb import kind_of

# The weights only order the page. A weak reason is true of too many changes to count alone.
WEAK, FAIR, STRONG, OBSERVED = 1, 2, 3, 6
READ_FIRST = 3
_MANY_TOOLS = 5
_RULE = re.compile(r"\b(?:never|always|must|only|do not|don't|cannot|require[sd]?)\b", re.I)
_KINDS = {
    "format": (STRONG, "gives a format"),
    "unit": (STRONG, "gives a unit"),
    "value": (FAIR, "gives a value or an example"),
    "usage": (FAIR, "says when or how to call the tool"),
}


class Risk(NamedTuple):
    weight: int
    why: str


class RiskFinder:
    def __init__(self, run: RunFolder) -> None:
        result, untested = run.result, run.result.untested
        self._unit = noun(result.unit)
        self._counted = result.counted
        self._read_only = set(run.record.proxy.read_only if run.record.proxy else ())
        self._uncalled = set(untested.tools if untested else ())
        self._unpassed = {f"param:{name}" for name in untested.parameter_names} if untested else ()
        self._unchecked = set(untested.arguments if untested else ())
        self._mistaken = {
            tool
            for one in result.confusions
            if one.optimized[0] * one.original[1] > one.original[0] * one.optimized[1]
            for tool in (one.expected, one.called)
        }

    def of(self, changes: Sequence[Change]) -> list[Risk]:
        """Returns the risks of one change, made in all these places, the gravest first."""
        first = changes[0]
        places = tuple(place for change in changes for place in change.edit.places)
        found = []
        if harmed := {name for one in changes if one.kept for name in one.kept.harmed}:
            found.append(Risk(OBSERVED, f"breaks {self._counted(harmed)}"))
        if first.edit.origin == DEFERRAL:
            found.append(Risk(STRONG + FAIR, "needs the proxy, and an agent that searches"))
            if uncalled := sum(place.tool in self._uncalled for place in places):
                found.append(Risk(STRONG, f"no case tests {uncalled:,} of these tools"))
        elif first.edit.action:
            found.append(Risk(STRONG + FAIR, "changes how a tool works, and needs the proxy"))
        elif not first.kept:
            found += self._of_dropping(Edit(first.edit.text, places))
        elif not first.edit.is_original:
            found.append(Risk(STRONG + FAIR, "is new text, which the original did not have"))
        if found and len(tools := {place.tool for place in places}) >= _MANY_TOOLS:
            found.append(Risk(WEAK, f"reaches {len(tools):,} tools"))
        found.sort(key=lambda risk: -risk.weight)
        return found if found and found[0].weight > WEAK else []

    def _of_dropping(self, edit: Edit) -> Iterator[Risk]:
        tools = [*dict.fromkeys(place.tool for place in edit.places if place.tool)]
        on_parameters = {at.tool for at in edit.places if at.target.startswith("param:")}
        if mistaken := [tool for tool in tools if tool in self._mistaken]:
            yield Risk(OBSERVED, f"the agent now mixes up {some(mistaken, 2)} more often")
        if uncalled := [tool for tool in tools if tool in self._uncalled]:
            yield Risk(STRONG, f"no {self._unit} tests {some(uncalled, 2)}")
        elif any(target in self._unpassed for target in edit.targets):
            yield Risk(STRONG, f"no {self._unit} passes this parameter")
        elif on_parameters & self._unchecked:
            yield Risk(FAIR, f"no {self._unit} checks this argument")
        if _RULE.search(edit.text):
            yield Risk(STRONG, "reads like a rule")
        elif kind := _KINDS.get(kind_of(edit)):
            yield Risk(*kind)
        if not tools:
            yield Risk(FAIR, "bears on every task")
        elif not self._read_only.issuperset(tools):
            yield Risk(WEAK, "is on a tool that may change data")
