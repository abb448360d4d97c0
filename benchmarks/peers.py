"""The methods to compare with: rules of thumb, two ways to delete text, and the `gepa` package.

Each sees all cases, and keeps the text of the tools that no case calls, as Stripback does.
"""

import asyncio
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from statistics import fmean
from typing import Any

import gepa

from benchmarks.agent import SimulatedAgent
from benchmarks.worlds import World
from optimizer.evals.cases import Case
from optimizer.evaluation.trials import Trials
from optimizer.rollouts.rollout import Rollout
from optimizer.search.similarity import similarities
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.rules_of_thumb import rules_of_thumb

BASE_TRIALS = 4
# Further trials of a case that fell, and the loss in cases that counts as harm. Of six settings on
# the tuning seeds, the first was among the cheapest that lose nothing in the usual world, and the
# second lost least in a diffuse one.
Care = tuple[int, float]
QUICK, CAREFUL = (4, 0.6), (8, 0.3)
SENTENCES_A_STEP = 10  # With 3 it loses 8 points of the usual world, and with 30 keeps all text.


class Contest:
    """What one method is given."""

    def __init__(self, world: World) -> None:
        self.world, self.cases = world, world.cases
        self.trials = Trials(SimulatedAgent(world), bool(world.shape.flips))
        called, edits = {None, *world.tool_of.values()}, world.outline.instructions
        self.free = [edit for edit in edits if edit.text and edit.places[0].tool in called]
        self.stripped = Candidate(frozenset(edits)).minus(self.free)
        self._base: dict[str, float] = {}

    async def hurts(self, kept: Sequence[Edit], care: Care) -> bool:
        """Whether the cases that fall in one trial of the eval stay down in a few more."""
        original, candidate = self.world.outline.original, self.stripped.plus(kept)
        retrials, lost_cases = care
        self._base = self._base or await self._means(original, self.cases, BASE_TRIALS)
        first = await self._means(candidate, self.cases, 1)
        fallen = [case for case in self.cases if first[case.id] < self._base[case.id] - 0.25]
        again = await self._means(candidate, fallen, retrials)
        before = await self._means(original, fallen, retrials)
        return sum(before.values()) - sum(again.values()) > lost_cases

    async def _means(self, one: Candidate, cases: Sequence[Case], times: int) -> dict[str, float]:
        found = await self.trials.by_case(one, cases, "peer", times)
        return {name: fmean(rollout.score for rollout in own) for name, own in found.items()}


async def rule_of_thumb(name: str, contest: Contest) -> Candidate:
    return contest.stripped.plus(rules_of_thumb(contest.world.outline, contest.free)[name])


async def leave_one_out(contest: Contest) -> Candidate:
    """A sentence that is not missed stays out, so that of two which say the same one is kept."""
    kept = contest.free
    for edit in contest.free:
        if not await contest.hurts(rest := [other for other in kept if other != edit], CAREFUL):
            kept = rest
    return contest.stripped.plus(kept)


async def delta_debugging(care: Care, contest: Contest) -> Candidate:
    """Zeller's ddmin on complements: drop a half, a quarter and so on, where that does no harm."""
    kept, size = contest.free, len(contest.free)
    while size:
        for part in [kept[start : start + size] for start in range(0, len(kept), size)]:
            if not await contest.hurts(rest := [edit for edit in kept if edit not in part], care):
                kept = rest
        size //= 2
    return contest.stripped.plus(kept)


async def with_gepa(budget: int, contest: Contest) -> Candidate:
    """From the stripped surface. It overshoots its budget by up to one run of the eval."""
    adapter, trials = _Adapter(contest), contest.trials
    result = await asyncio.to_thread(
        gepa.optimize,
        seed_candidate={"edits": ""},
        trainset=list(contest.cases),
        adapter=adapter,
        logger=adapter,
        # A deterministic agent's repeats are free, as they are for Stripback.
        stop_callbacks=lambda state: trials.count >= budget or state.total_num_evals >= 10 * budget,
    )
    return adapter.candidate(result.best_candidate)


def methods(our_rollouts: int) -> dict[str, Callable[[Contest], Awaitable[Candidate]]]:
    return {
        **{name: partial(rule_of_thumb, name) for name in ("first sentences", "formats only")},
        "leave one out": leave_one_out,
        "delta debugging": partial(delta_debugging, QUICK),
        "delta debugging, careful": partial(delta_debugging, CAREFUL),
        "GEPA, our rollouts": partial(with_gepa, our_rollouts),
        "GEPA, five times those": partial(with_gepa, 5 * our_rollouts),
    }


class _Adapter:
    """GEPA's one component is a list of edits. It calls this from a thread of its own.

    A planted world cannot imitate its reflection by a model. In its place a failing trace gets the
    sentences and ideas that stand nearest, of those that the case has not yet been given.
    """

    def __init__(self, contest: Contest) -> None:
        self._contest, self._loop, outline = (
            contest,
            asyncio.get_running_loop(),
            contest.world.outline,
        )
        ideas = [
            outline.addition(
                idea.front_matter.instruction, f"tool:{idea.front_matter.tools[0]}", idea.origin
            )
            for idea in contest.world.ideas
        ]
        self._edits = {edit.id: edit for edit in (*contest.free, *ideas)}
        texts = [edit.text for edit in self._edits.values()]
        likeness = similarities([case.question for case in contest.cases], texts)
        self._likeness = {
            case.id: dict(zip(self._edits, row, strict=True))
            for case, row in zip(contest.cases, likeness, strict=True)
        }
        self._given: dict[str, set[str]] = defaultdict(set)

    def candidate(self, written: dict[str, str]) -> Candidate:
        return self._contest.stripped.plus(self._edits[name] for name in written["edits"].split())

    def evaluate(
        self, batch: list[Case], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        job = self._contest.trials.run(self.candidate(candidate), batch, "gepa")
        rollouts = asyncio.run_coroutine_threadsafe(job, self._loop).result()
        return gepa.EvaluationBatch(rollouts, [rollout.score for rollout in rollouts], rollouts)

    def make_reflective_dataset(self, _candidate: object, batch: Any, _components: object) -> Any:
        return {"edits": [{"failed": r} for r in batch.trajectories if not r.passed]}

    def propose_new_texts(
        self, candidate: dict[str, str], dataset: Any, _components: object
    ) -> Any:
        names = set(candidate["edits"].split())
        for record in dataset["edits"]:
            names.update(self._nearest(record["failed"], names))
        return {"edits": " ".join(sorted(names))}

    def log(self, _message: str) -> None: ...

    def _nearest(self, failed: Rollout, there: set[str]) -> list[str]:
        given, likeness = self._given[failed.case_id], self._likeness[failed.case_id]
        if not self._edits.keys() - there - given:
            given.clear()
        tool = failed.trace.calls[0].tool
        found = sorted(
            (name for name in self._edits if name not in there and name not in given),
            key=lambda name: (self._edits[name].places[0].tool != tool, -likeness[name]),
        )[:SENTENCES_A_STEP]
        given.update(found)
        return found
