"""Chooses which tools stay loaded and which go behind a search, in a few ways. No rollouts."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from optimizer.errors import some
from optimizer.evals.steps.step_case import StepCase
from optimizer.search.baseline import Baseline
from optimizer.search.deferral_cost import DeferralCost
from optimizer.search.problem import Problem
from optimizer.search.result_types import Level, WhyLoaded
from optimizer.shaping.action import Presentation
from optimizer.shaping.loading_edits import Defer
from optimizer.shaping.registry import actions_of, as_edit
from optimizer.shaping.shaper import Shaper
from optimizer.shaping.tool_summary import when_to_call
from optimizer.surface.edits import DEFERRAL, Candidate, Edit, Place
from optimizer.surface.surface import name_in_words
from optimizer.tool_search.index import ALWAYS_LOAD
from optimizer.trace import Trace

MIN_TOOLS = 20  # With fewer, a search's extra turn costs about as much as the tools that it saves.
MIN_SAVING = 0.1  # Of a task's cost. Less is not worth running a proxy for.
_FREQUENT = 2  # Cases.
_NAMES, _UNLISTED = Presentation(listing="name"), Presentation(listing="none")
Way = tuple[Level, Presentation]
WAYS: tuple[Way, ...] = (
    ("none", _NAMES),  # It goes first, as it shows whether the agent searches at all.
    ("none", Presentation(listing="description")),
    ("paying", _NAMES),
    ("none", _UNLISTED),
    ("none", Presentation(listing="none", is_brief=True)),
    ("frequent", _UNLISTED),
)
WAYS_WITH_STRIPPING = WAYS[1:3]
MAX_CASES = 48  # For each way. The check, and not this sample, shows that one is safe.


@dataclass(frozen=True)
class Plan:
    level: Level
    shown: Presentation
    edit: Edit
    """One edit for all the tools, so that a report and a reviewer see one decision."""
    loaded: Mapping[str, WhyLoaded]
    with_rules: Sequence[str]


def may_defer(problem: Problem) -> bool:
    """Whether deferral could pay, as far as is known before any rollout."""
    return (
        problem.config.defer != "off"
        and "structure" in problem.config.channels
        and not (problem.clients or problem.steps)
        and len(problem.outline.tools) >= MIN_TOOLS
        and not any(isinstance(c, StepCase) or c.offered is not None for c in problem.cases)
        and not any(edit.origin == DEFERRAL for edit in problem.rejected)
    )


def measuring_rollouts(problem: Problem, searched: int) -> int:
    """Returns the most that measuring deferral takes, given the number of search cases."""
    ways = len(WAYS) + len(WAYS_WITH_STRIPPING)
    return may_defer(problem) * ways * min(searched, MAX_CASES * problem.rules.mix.size)


def never_deferred(problem: Problem, baseline: Baseline) -> dict[str, WhyLoaded]:
    found: dict[str, WhyLoaded] = {}
    pinned = (one.instruction for one in baseline.held if one.reason == "pinned")
    kept = {place.tool for edit in pinned for place in edit.places}
    for name, tool in problem.outline.tools.items():
        is_asked = (tool.get("_meta") or {}).get(ALWAYS_LOAD) is True
        is_pinned = name in kept or f"tool:{name}" in problem.config.pin
        if is_asked or is_pinned or not problem.config.optimizes(name):
            found[str(name)] = "pinned"
    return found


class Planner:
    def __init__(
        self,
        problem: Problem,
        base: Candidate,
        traces: Sequence[Trace],
        fixed: Mapping[str, WhyLoaded],
    ) -> None:
        """`base` has the text. `traces` are the original's, one for each search case."""
        outline = problem.outline
        self._tools, self._actions = outline.render(base).tools, actions_of(base.edits)
        self._read_only, self._protects = problem.read_only, problem.config.protect
        self._fixed = dict(fixed)
        self._fixed |= {n: "pinned" for n, action in self._actions if action.kind == "always-load"}
        hidden = {name for name, action in self._actions if action.kind == "hide"}
        self._names = [tool["name"] for tool in self._tools if tool["name"] not in hidden]
        self._uses = Counter(name for trace in traces for name in {c.tool for c in trace.calls})
        self._cost = DeferralCost(traces, outline.surface, self._tools, problem.rules.price)

    def plans(self, ways: Sequence[Way]) -> list[Plan]:
        """Leaves out a way that comes to the same as an earlier one, or would save too little."""
        found: dict[Edit, Plan] = {}
        most = (1 - MIN_SAVING) * self._cost.of(())
        have_rules = {t["name"] for t in self._tools if self._protects and when_to_call(t)}
        for level, way in ways:
            shown = way.model_copy(update={"lists_rules": self._protects})
            loaded = self._loaded(level, shown)
            deferred = [name for name in self._names if name not in loaded]
            if deferred and self._cost.of({*deferred}) < most:
                edit, with_rules = _edit(deferred, [*loaded], shown), have_rules & {*deferred}
                found.setdefault(edit, Plan(level, shown, edit, loaded, sorted(with_rules)))
        return [*found.values()]

    def _loaded(self, level: Level, shown: Presentation) -> dict[str, WhyLoaded]:
        loaded = dict(self._fixed)
        free = {*self._names} - loaded.keys()
        if level != "none":
            frequent = {name for name in free if self._uses[name] >= _FREQUENT}
            used = self._cost.worth_loading(free) if level == "paying" else frequent
            loaded |= dict.fromkeys(used, "used")
        # Taking a tool out of the index changes the ranks of the others.
        while shown.listing == "none" and (lost := self._not_found({*self._names} - {*loaded})):
            loaded |= dict.fromkeys(lost, "not_found")
        return {name: loaded[name] for name in self._names if name in loaded}

    def _not_found(self, deferred: Collection[str]) -> list[str]:
        """Returns the tools that a search for their name in words would miss."""
        actions = [*self._actions, *((name, Defer(kind="defer")) for name in deferred)]
        shaper = Shaper(self._tools, actions, self._read_only)
        return [name for name in deferred if name not in shaper.find(name_in_words(name))]


def is_deferral_text(text: str) -> bool:
    return bool(re.match(r"Put \d+ tools behind a search", text))


def _edit(deferred: Sequence[str], loaded: Sequence[str], shown: Presentation) -> Edit:
    stay = f" These stay loaded: {some(loaded, 12)}." if loaded else ""
    return replace(
        as_edit(Defer(kind="defer", **shown.model_dump()), deferred[0], DEFERRAL),
        text=f"Put {len(deferred)} tools behind a search, {shown.in_words}.{stay}",
        places=tuple(Place(f"tool:{name}", ("tools", name)) for name in deferred),
    )
