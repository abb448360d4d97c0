"""Step 5: runs sweeps and refits the model of effects, until the choice of edits is settled."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean
from typing import NamedTuple

import numpy as np

from optimizer.evals.cases import Case
from optimizer.evaluation.comparison import Comparison, pooled
from optimizer.evaluation.trials import Trials
from optimizer.evaluation.verdict import share_lost
from optimizer.rollouts.concurrency import gather_all
from optimizer.rollouts.rollout import Rollout
from optimizer.search.baseline import Baseline
from optimizer.search.effects.edit_pool import EditPool
from optimizer.search.effects.model import EffectsModel
from optimizer.search.effects.prediction import SURE, Prediction
from optimizer.search.effects.priors import Column, Hints
from optimizer.search.failure_clusters import LOWER_SCORE, Cluster, costs_more
from optimizer.search.keep_rule import RISK, Choice, choose
from optimizer.search.problem import Problem
from optimizer.search.sweep_planning import plan
from optimizer.stats.likelihoods import Array
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held_text import is_sent
from optimizer.surface.rules_of_thumb import rules_of_thumb

SLOTS = 16  # Rollouts between two fits, as two sweeps. Those of a sweep share a prompt prefix.
ENOUGH = 0.2  # The search stops when it expects to gain less than this share of the margin.
_PATIENCE = 5  # That share doubles after this many passes over the cases.
MAX_PER_CASE = {False: 12, True: 3}  # Rollouts of a search, by whether the agent is deterministic.
_MIN_NATS = 0.01  # The information per rollout below which a sweep is not worth running.
_CONFIRMATIONS, _SURPRISE = 4, 0.55
_RETESTS, _MAY_MATTER = 4, 0.04  # The second is a share of one case's score or cost.


class Step(NamedTuple):
    """The best candidate after so many rollouts, as the model predicted it."""

    rollouts: int
    candidate: Candidate
    score: float


class Sweeps:
    def __init__(
        self, problem: Problem, trials: Trials, baseline: Baseline, cases: Sequence[Case]
    ) -> None:
        self._problem, self._trials, self._rules = problem, trials, problem.rules
        self._rng = np.random.default_rng(problem.config.seed % 2**32)
        free = [edit for edit in baseline.free if edit.text and problem.allows(edit)]
        free = [edit for edit in free if not problem.outline.is_label(edit)]
        free = [edit for edit in free if any(map(is_sent, edit.places))] or free
        cut = {edit: problem.outline.clauses(edit) for edit in free}
        self.pool = pool = EditPool(
            problem.outline,
            baseline.stripped,
            {e: c * all(map(problem.allows, c)) for e, c in cut.items()},
        )
        chances = problem.start.saved.chances if problem.start else []
        self._hints = Hints(chances={(target, text): chance for target, text, chance in chances})
        # The model adds up what each token costs. `cache_minimum.py` deals with the step.
        sizes = [turn.usage.input for trace in baseline.fullest_traces for turn in trace.turns]
        price = self._rules.price.linear_at(float(np.median(sizes or [0])))
        self.effects = EffectsModel(pool, self._hints, price, self._rules.mix, self._rng)
        self.effects.stakes = problem.stakes
        self.effects.steps = {step.id for step in self._rules.mix.per_agent(problem.steps)}
        self._is_timed = problem.config.max_seconds is not None
        self.effects.add_cases(cases, baseline.trials, self._is_timed)
        self._done = {(candidate, rollout.case_id) for candidate, rollout in baseline.trials}
        self._began, self._before = len(self.effects.seen), baseline.of(problem.outline.original)
        self._checked: dict[Candidate, int] = {}
        self._rules_of_thumb = [
            pool.held.plus(edits) for edits in rules_of_thumb(problem.outline, free).values()
        ]
        self._prediction: Prediction | None = None
        self._choice: tuple[Prediction, float, Choice] | None = None
        self.timeline: list[Step] = []
        for needed in baseline.needed:
            for edit in pool.add(part for one in needed.edits for part in pool.parts(one)):
                for number in pool.numbers(one for one in free if one.text in edit.sources):
                    either = Column(frozenset([number, *pool.numbers([edit])]))
                    self.effects.expect([either], needed.cases)
                    pool.reworded[number] = pool.numbers([edit])[0]
            self._hints.needed |= {pool.edits[n]: needed.cases for n in pool.numbers(needed.edits)}

    @property
    def prediction(self) -> Prediction:
        self._prediction = self._prediction or self.effects.fit()
        return self._prediction

    def choice(self, risk: float = RISK) -> Choice:
        prediction = self.prediction
        if not (self._choice and self._choice[0] is prediction and self._choice[1] == risk):
            self._choice = prediction, risk, choose(prediction, self._problem.config, risk)
            subset = self._choice[2].subset
            score = float(prediction.score(subset[None])[0])
            self.timeline.append(Step(self._trials.count, self.pool.candidate(subset), score))
        return self._choice[2]

    def regret(self, subset: Array) -> float:
        """Returns how much more the risk-free choice is predicted to be worth than `subset`."""
        subsets = np.array([subset, choose(self.prediction, self._problem.config, 0).subset])
        return float(np.diff(self.prediction.worth(subsets, self._problem.config.rate))[0])

    def offer(self, edits: Mapping[Edit, set[str]], clusters: Iterable[Cluster] = ()) -> list[Edit]:
        """Adds edits, each with the cases that it may fix, and returns those that are new."""
        self._hints.symptoms |= edits
        for failed in (one for one in clusters if one.lead.kind == "failed"):
            target = f"param:{failed.symptom.tool}.{failed.symptom.parameter}"
            for edit in (one for one in self.pool.edits if target in one.targets):
                cases = self._hints.symptoms.setdefault(edit, set())
                cases.update(regression.case.id for regression in failed.regressions)
        if new := self.pool.add(edits):
            self._prediction = None
        return new

    async def run(self, sweeps: Iterable[tuple[Array, Sequence[str]]]) -> list[list[Rollout]]:
        """Runs each subset on its cases, and adds the rollouts to the model."""
        jobs = [(self.pool.candidate(subset), names) for subset, names in sweeps]
        found = await gather_all(
            self._trials.run(candidate, [self.effects.cases[n] for n in names], "sweep", str(job))
            for job, (candidate, names) in enumerate(jobs)
        )
        for (candidate, _), rollouts in zip(jobs, found, strict=True):
            self._add((candidate, rollout) for rollout in rollouts)
        return found

    async def try_rules_of_thumb(self) -> None:
        """Trials of a deterministic agent are exact, so each rule is measured on all cases."""
        subsets = {tuple(self.pool.subset(one)) for one in self._rules_of_thumb}
        for subset in (np.array(one) for one in sorted(subsets) if any(one) and not all(one)):
            if self._rules.deterministic:
                await self.run([(subset, [*self.effects.cases])])
            elif self.choice().expected_gain > ENOUGH * self._rules.margin:
                await self.run([(subset, self._plan(1, subset)[0][1])])

    async def try_additions(self, edits: Iterable[Edit], cases: Sequence[str]) -> None:
        """Tries edits on failing cases: all at once, then in halves, as one may undo another.

        The model takes such cases for hopeless, and would never plan them. Passes are rerun.
        """
        numbers = self.pool.numbers(edits)
        for some in filter(None, dict.fromkeys(map(tuple, [numbers, numbers[::2], numbers[1::2]]))):
            subset = self.pool.is_original.copy()
            subset[[*some]] = True
            for exclusive in self.pool.exclusive:
                subset[exclusive] &= subset[exclusive].cumsum() == 1
            [rollouts] = await self.run([(subset, cases)])
            fixed = [rollout.case_id for rollout in rollouts if rollout.passed]
            await self.run([(subset, 2 * fixed), (self.pool.is_original, fixed)])
            cases = [name for name in cases if name not in fixed]

    async def retest(self) -> None:
        """Runs each edit that the last run kept, in and out on its cases, until it is clear."""
        needed = {self.pool.numbers([edit])[0]: cases for edit, cases in self._hints.needed.items()}
        last = np.isin(np.arange(len(self.pool.edits)), [*needed])
        for _ in range(_RETESTS if needed else 0):
            prediction, sweeps = self.prediction, []
            for number, cases in needed.items():
                sides = np.array([last, self.pool.without(last, [number])])
                is_own = np.isin(prediction.cases, [*cases])
                loses = -np.diff(prediction.by_case("score", sides), axis=0)[0] * is_own
                costlier = np.diff(np.log(prediction.by_case("cost", sides)), axis=0)[0] * is_own
                if prediction.helps[number] < SURE and max(*loses, *costlier) > _MAY_MATTER:
                    sweeps += [
                        (side, sorted(cases.intersection(prediction.cases))) for side in sides
                    ]
            await self.run(sweeps)

    async def explore(self) -> None:
        """Runs the most informative sweeps, until more would gain too little."""
        cases, start = len(self.effects.cases), self._trials.count
        most = MAX_PER_CASE[self._rules.deterministic] * max(cases, SLOTS)
        while self._trials.count - start < most:
            choice, enough = self.choice(), ENOUGH * (1 + self._passes() / _PATIENCE)
            if choice.expected_gain < enough * self._rules.margin and not choice.is_undecided:
                break
            # The model is fitted less often as the rollouts pile up.
            sweeps = self._plan(1 + len(self.effects.seen) // (10 * max(cases, SLOTS)))
            if sum(nats for *_, nats in sweeps) <= _MIN_NATS * sum(len(s[1]) for s in sweeps):
                break
            await self.run((subset, names) for subset, names, _ in sweeps)
        self._prediction = self.effects.fit(is_careful=True)

    async def confirm(self, risk: float) -> None:
        """Runs the chosen subset on the cases whose predicted result is still unobserved.

        Those are cases that have not yet passed with so little text, or have always cost double
        with it. The model may credit text that only happened to be there, or take a broken case for
        a flaky one, and a check is an expensive way to find that out.
        """
        for _ in range(0 if self._rules.deterministic else _CONFIRMATIONS):
            prediction, subset = self.prediction, self.choice(risk).subset
            sides = np.array([subset, subset & False, self.pool.is_original])
            scores = dict(zip(prediction.cases, prediction.by_case("score", sides).T, strict=True))
            there = self.pool.with_context(subset)
            seen = [r for c, r in self.effects.seen if (self.pool.subset(c) <= there).all()]
            tried, fixed = {r.case_id for r in seen}, {r.case_id for r in seen if r.passed}
            failing = (tried - fixed) & {r.case_id for _, r in self.effects.seen if r.passed}
            due, unexplained = [], []
            for name, (chosen, stripped, original) in scores.items():
                if chosen - stripped > LOWER_SCORE and name not in fixed:
                    due.append(name)
                elif name in failing and original - chosen < _SURPRISE:
                    unexplained.append(name)
            costlier = tried - {r.case_id for r in seen if not self._costs_more(r)}
            own, before, again = await self.run(
                [(subset, due + unexplained), (sides[2], unexplained), (subset, sorted(costlier))]
            )
            predicted = {name: scores[name][0] for name in due}
            predicted |= {r.case_id: r.score for r in before}
            is_as_predicted = all(r.score > predicted[r.case_id] - _SURPRISE for r in own)
            if is_as_predicted and not any(map(self._costs_more, again)):
                self._prediction = prediction
                return
            await self.explore()

    async def best_of(self, subset: Array, rejected: Sequence[Candidate]) -> Array:
        """Returns `subset`, unless a rule of thumb is expected to do better."""
        limit, rules = self._problem.config.max_tokens, self._rules
        others = [self.pool.subset(one) for one in self._rules_of_thumb]
        if self._problem.start or limit is not None or self._is_timed:
            return subset
        subsets = np.array([subset, *(s for s in others if self.pool.candidate(s) not in rejected)])
        if rules.deterministic:
            found = await self.run((one, [*self.effects.cases]) for one in subsets)
            measured = np.array([fmean(rollout.score for rollout in one) for one in found])
            # Half of a measured difference is the chance flips that any edit brings.
            noise = (measured - self.prediction.score(subsets)) / 2
        worth = self.prediction.worth(subsets, self._problem.config.rate)
        worth += noise if rules.deterministic else 0
        worth[0] += RISK * rules.margin
        return np.asarray(subsets[worth.argmax()])

    def learn(self, cases: Sequence[Case], candidate: Candidate, comparison: Comparison) -> None:
        """Adds a check's trials of these cases to the model, which may not know them yet."""
        sides = {
            self._problem.outline.original: comparison.original,
            candidate: comparison.candidate,
        }
        new = [(c, r) for c, one in sides.items() for r in pooled(one[self._checked.get(c, 0) :])]
        new = [trial for trial in new if trial[1].case_id in self.effects.cases]
        self._checked |= {side: len(rounds) for side, rounds in sides.items()}
        if unknown := {case.id: case for case in cases if case.id not in self.effects.cases}:
            own = [(c, r) for c, one in sides.items() for r in pooled(one) if r.case_id in unknown]
            self.effects.add_cases(unknown.values(), own, self._is_timed)
            self._done.update((side, rollout.case_id) for side, rollout in own)
            self._prediction = None
        self._add(new)
        self._began = len(self.effects.seen)
        if others := comparison.differences().keys() - self.effects.cases.keys():
            self.effects.other_losses[candidate] = share_lost(comparison, others, self._rules)
            self._prediction = None

    def suspect(self, candidate: Candidate, worse: Sequence[str]) -> None:
        """Raises the prior that a failed candidate's additions harm the `worse` cases."""
        added = self.pool.numbers(edit for edit in candidate.edits if not edit.is_original)
        forms = [numbers for numbers in self.pool.exclusive if {*numbers} & {*added}]
        causes = [*([number] for number in added), *forms]
        self.effects.expect((Column(frozenset(one), True) for one in causes), worse, "score")
        self._prediction = None

    def rule_out(self, number: int) -> None:
        """From now on, this addition counts as one that does not help."""
        self.effects.ruled_out.add(number)
        self._prediction = None

    def _passes(self) -> float:
        """Returns the rollouts since the baseline or the last check, in passes over the tasks."""
        since = self.effects.seen[self._began :]
        tasks = len(self._problem.cases) if self._problem.steps else len(self.effects.cases)
        return sum(self._size(rollout.case_id) for _, rollout in since) / tasks

    def _size(self, case: str) -> float:
        """Returns what a rollout of it costs, as a share of a whole task's."""
        return 1 / self._problem.steps_per_task if case in self.effects.steps else 1

    def _costs_more(self, rollout: Rollout) -> bool:
        before = self._before.get(rollout.case_id)
        return bool(before and costs_more(rollout, before, times=2))

    def _add(self, trials: Iterable[tuple[Candidate, Rollout]]) -> None:
        for candidate, rollout in trials:
            if not (self._rules.deterministic and (candidate, rollout.case_id) in self._done):
                self._done.add((candidate, rollout.case_id))
                self.effects.add(candidate, rollout)
                self._prediction = None

    def _plan(self, count: int, only: Array | None = None) -> list[tuple[Array, list[str], float]]:
        def already_run(subset: Array) -> set[str]:
            candidate = self.pool.candidate(subset) if self._rules.deterministic else None
            return {name for name in self.effects.cases if (candidate, name) in self._done}

        size = SLOTS * max(1, len(self.effects.cases) // (3 * SLOTS))
        if only is None:
            size, count = size // 2, 2 * count
        costs = np.array([self._size(name) for name in self.prediction.cases])
        return plan(
            self.prediction, self.choice(), size, count, self._rng, already_run, costs, only
        )
