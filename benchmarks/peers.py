"""The methods to compare with: the real `gepa` package, and the plain recipe.

Both start from the stripped surface, see every case, and get their proposals from Stripback's own
ranking. The run of the original that this ranking needs is not charged to them.
"""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

import gepa

from benchmarks.ours import Counting
from optimizer.config import SearchConfig
from optimizer.evals.cases import Case
from optimizer.models.prices import Price
from optimizer.rollouts.rollout import Rollout, RolloutSource
from optimizer.search.clusters import cluster
from optimizer.search.goals import Goal
from optimizer.search.outcome import Problem
from optimizer.search.ranking import Ranking
from optimizer.search.regressions import Regression
from optimizer.search.state import Search, Standing
from optimizer.evaluation.trials import Trials
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held import Coverage, hold
from optimizer.trace import Call

PLAIN_TRIALS = 3
PLAIN_PROPOSALS_A_CASE = 0.5  # For 55 cases, 27 proposals and 4,620 rollouts.


class Proposals:
    """For a failing trace, the best-ranked edit that was not proposed for that case before."""

    def __init__(self, search: Search, ranking: Ranking) -> None:
        self.stripped = search.stripped
        self._search, self._ranking = search, ranking
        self._proposed: dict[str, set[Edit]] = defaultdict(set)
        self._ranked: dict[object, list[Edit]] = {}

    @classmethod
    async def of(
        cls, problem: Problem, trials: Trials, price: Price, **settings: Any
    ) -> "Proposals":
        config, original = SearchConfig(**settings), problem.outline.original
        search = Search(trials, config, price, Counting(None), original)
        passes = await trials.by_case(original, problem.cases, "original")
        calls = [call for found in passes.values() for r in found for call in r.trace.calls]
        calls += [Call(c.tool, c.arguments) for case in problem.cases for c in case.calls or ()]
        held, free = hold(problem.outline, Coverage(calls), config)
        search.stripped = Candidate(frozenset(one.instruction for one in held))
        search.standings = {case.id: Standing(case, passes[case.id], []) for case in problem.cases}
        return cls(search, Ranking(search, problem.outline, free, problem.ideas, problem.proposer))

    async def ranking(self, failed: Rollout) -> list[Edit]:
        [found] = cluster([self._regression(failed)])
        if (key := (failed.case_id, found.symptom)) not in self._ranked:
            self._ranked[key] = await self._ranking.for_cluster(found)
        return self._ranked[key]

    async def rankings(self, failures: Sequence[Rollout]) -> list[list[Edit]]:
        clusters = cluster(list(map(self._regression, failures)))
        return [await self._ranking.for_cluster(found) for found in clusters]

    def _regression(self, failed: Rollout) -> Regression:
        known = self._search.standings[failed.case_id]
        kind = "failed" if any(rollout.passed for rollout in known.original) else "unsolved"
        return Regression(Standing(known.case, known.original, [failed]), Goal(known.case), kind)

    async def next_for(self, failed: Rollout, candidate: Candidate) -> Edit | None:
        proposed = self._proposed[failed.case_id]
        left = [edit for edit in await self.ranking(failed) if edit not in candidate.edits]
        if proposed.issuperset(left):
            proposed.clear()
        edit = next((edit for edit in left if edit not in proposed), None)
        proposed.update(filter(None, [edit]))
        return edit


async def plain(
    problem: Problem, source: RolloutSource, proposals: Proposals
) -> tuple[Candidate, int]:
    """Run the whole eval three times for each proposal, and keep any gain."""
    counting = Counting(source)
    trials = Trials(counting, deterministic=False)

    async def evaluate(candidate: Candidate) -> tuple[float, list[Rollout]]:
        found = await trials.by_case(candidate, problem.cases, "plain", PLAIN_TRIALS)
        failing = [side for side in found.values() if fmean(r.score for r in side) < 0.5]
        score = fmean(r.score for side in found.values() for r in side)
        return score, [next(r for r in side if not r.passed) for side in failing]

    best = proposals.stripped
    score, failures = await evaluate(best)
    tried: set[Edit] = set()
    for turn in range(int(PLAIN_PROPOSALS_A_CASE * len(problem.cases))):
        start = turn % max(1, len(failures))
        for failed in failures[start:] + failures[:start]:
            untried = (edit for edit in await proposals.ranking(failed) if edit not in tried)
            if edit := next(untried, None):
                break
        else:
            break
        tried.add(edit)
        new_score, new_failures = await evaluate(best.plus([edit]))
        if new_score > score:
            best, score, failures = best.plus([edit]), new_score, new_failures
    return best, counting.count


async def with_gepa(
    cases: Sequence[Case],
    source: RolloutSource,
    proposals: Proposals,
    budget: int,
    deterministic: bool = False,
) -> tuple[Candidate, int]:
    """GEPA with its default settings. It overshoots a budget, so its true count is returned."""
    counting = Counting(source)
    adapter = _Adapter(Trials(counting, deterministic), proposals)
    result = await asyncio.to_thread(
        gepa.optimize,
        seed_candidate={"edits": ""},
        trainset=list(cases),
        adapter=adapter,
        logger=adapter,
        # A deterministic agent's repeats are free, as they are for Stripback.
        stop_callbacks=lambda state: (
            counting.count >= budget or state.total_num_evals >= 10 * budget
        ),
    )
    return adapter.candidate(result.best_candidate), counting.count


class _Adapter:
    """GEPA's one component is a list of edits. It calls this from a thread of its own."""

    def __init__(self, trials: Trials, proposals: Proposals) -> None:
        self._trials, self._proposals = trials, proposals
        self._loop = asyncio.get_running_loop()
        self._edits: dict[str, Edit] = {}

    def candidate(self, written: dict[str, str]) -> Candidate:
        return self._proposals.stripped.plus(self._edits[name] for name in written["edits"].split())

    def evaluate(
        self, batch: list[Case], candidate: dict[str, str], capture_traces: bool = False
    ) -> Any:
        rollouts = self._wait(self._trials.run(self.candidate(candidate), batch, "gepa"))
        return gepa.EvaluationBatch(rollouts, [rollout.score for rollout in rollouts], rollouts)

    def make_reflective_dataset(self, _candidate: object, batch: Any, _components: object) -> Any:
        return {"edits": [{"failed": r} for r in batch.trajectories if not r.passed]}

    def propose_new_texts(
        self, candidate: dict[str, str], dataset: Any, _components: object
    ) -> Any:
        """One more edit for each failing trace of the minibatch."""
        names = set(candidate["edits"].split())
        for record in dataset["edits"]:
            if edit := self._wait(
                self._proposals.next_for(record["failed"], self.candidate(candidate))
            ):
                self._edits[edit.id] = edit
                names.add(edit.id)
        return {"edits": " ".join(sorted(names))}

    def log(self, _message: str) -> None: ...

    def _wait(self, job: Any) -> Any:
        return asyncio.run_coroutine_threadsafe(job, self._loop).result()
