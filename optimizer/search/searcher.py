"""Steps 3 to 6: proposes candidates, and learns from their checks. It never judges one."""

from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from optimizer.evals.cases import Case
from optimizer.evaluation.trials import Trials
from optimizer.evaluation.verdict import Judgement
from optimizer.ideas.idea import Idea
from optimizer.progress import Progress
from optimizer.rollouts.rollout import Reserve, SearchBudgetUsed
from optimizer.search.additions import LOOKS, Additions
from optimizer.search.baseline import Baseline
from optimizer.search.cache_minimum import text_to_stay_cached
from optimizer.search.deferral_plans import measuring_rollouts
from optimizer.search.evidence import evidence_for, examples, is_proven, refusals
from optimizer.search.failure_clusters import (
    COSTLY_RATIO,
    LOWER_SCORE,
    Cluster,
    cluster,
    find_regressions,
)
from optimizer.search.findability import FindableText
from optimizer.search.forecast import Workload
from optimizer.search.frontier import find_frontier
from optimizer.search.keep_rule import MAX_RISK, RISK
from optimizer.search.outcome import Proposal, SearchLog
from optimizer.search.problem import Problem
from optimizer.search.proposals.from_ideas import Proposals, audit_ideas
from optimizer.search.replacements import Replacements
from optimizer.search.result_types import Refusal, check_point_number
from optimizer.search.sweeps import Sweeps
from optimizer.search.warm_start import ideas_worth_trying
from optimizer.stats.likelihoods import Array
from optimizer.surface.edits import Candidate, Edit

# For each candidate in turn, the expected loss that it may risk, as a share of the margin. The
# first risks most: a check settles the prior's doubts about text in fewer rollouts than sweeps do.
_RISKS = (MAX_RISK, RISK, RISK, RISK / 2)
# A check is given up once the model prefers another candidate by this share of the margin.
_REGRET, _FINAL_REGRET = 0.5, 0.22
_COST_ALLOWANCE = 1.25  # The mean of a few dozen rollouts is no sure guide to the next few hundred.
_UNSOLVED, _STEADY, _BROKEN = 0.2, 0.85, 0.4  # Predicted scores, and a predicted loss of score.
_SURELY_BROKEN = 0.7


class Searcher:
    """Another search can replace this one, if it has the same public methods and `log`."""

    def __init__(
        self,
        problem: Problem,
        trials: Trials,
        baseline: Baseline,
        cases: Sequence[Case],
        progress: Progress,
    ) -> None:
        self._problem, self._baseline, self._progress = problem, baseline, progress
        self._all_cases = problem.rules.mix.per_agent(problem.cases)
        searched, is_by_step = len(baseline.touched), bool(problem.steps)
        deferral = measuring_rollouts(problem, searched)
        self._workload = Workload(
            len(self._all_cases), searched, problem.rules, is_by_step, deferral
        )

        # 3. Cluster the traces that regressed, and audit the tools' results.
        before = {r.case_id: r for c, r in baseline.trials if c != baseline.stripped}
        self._clusters = cluster(find_regressions(cases, before, baseline.of(baseline.stripped)))
        for one in self._clusters:
            progress.note(one.summary.description)
        audited = audit_ideas(problem, [r for c, r in baseline.trials if c.is_text_only])
        self._proposals = Proposals(problem, self._ideas([idea for idea, _ in audited]), cases)
        self._sweeps = Sweeps(problem, trials, baseline, cases)
        needed = [edit for one in baseline.needed for edit in one.edits]
        self._additions = Additions(problem, self._sweeps, needed)
        clusters = [(one.summary, one.lead) for one in self._clusters]
        self.log = SearchLog([*clusters, *((s, None) for _, s in audited)], self._sweeps.timeline)

        self._subset: Array | None = None  # That of the latest candidate.
        self._for_cache: list[Edit] = []
        self._findable = FindableText(problem, baseline, cases)
        self._accepted_regret = 0.0
        self._rejected: list[Candidate] = []

    async def candidates(self) -> AsyncIterator[Candidate]:
        """Yields the best candidate, and after each rejection a more cautious one."""
        problem, sweeps = self._problem, self._sweeps
        self._announce_forecast()
        with self._reserving_budget_for_a_check():
            # 4. Propose edits for each cluster, beside the original text. Try the obvious first.
            self._progress.stage("searching for the text that is needed")
            ideas = sweeps.offer(await self._proposals.for_clusters(self._clusters), self._clusters)
            await sweeps.try_additions(ideas, _unsolved(self._clusters))
            await (sweeps.retest() if problem.start else sweeps.try_rules_of_thumb())
        replacements = Replacements(problem, sweeps, self._proposals)
        for risk in _RISKS if sweeps.pool.edits else ():
            # 5. Sweep where the model is least sure, and try cheaper edits for what helps.
            with self._reserving_budget_for_a_check():
                await sweeps.explore()
                await self._propose_other_wordings()
                await sweeps.confirm(risk)
                await replacements.try_all()

            # 6. Keep what is expected to pay.
            usual, chosen = await self._choose(risk)
            for subset in self._kept_findable(self._kept_cacheable(chosen)):
                self._subset = subset
                self._accepted_regret = max(0, sweeps.regret(subset) - sweeps.regret(usual))
                yield sweeps.pool.candidate(subset)
            self._proposals.protect(self._all_cases)  # Its check has shown the held-out cases.

    def observe(self, so_far: Judgement) -> bool:
        """Learns from a check's trials so far. Returns whether to withdraw the candidate."""
        assert self._subset is not None
        sweeps, problem = self._sweeps, self._problem
        self._findable.open_held_out(so_far.comparison.original)
        # Tasks that are picked this early would mostly be flaky ones.
        if problem.steps and not so_far.is_final and len(so_far.comparison.candidate) <= 2:
            return False
        self._learn(so_far, _SURELY_BROKEN)
        # A gain in some cases may hide that others broke.
        if problem.point is not None or (so_far.loss.at_most <= 0 and not so_far.worse):
            return False
        limit = (_FINAL_REGRET if so_far.is_final else _REGRET) * problem.rules.margin
        return sweeps.regret(self._subset) - self._accepted_regret > limit

    def reject(self, judgement: Judgement) -> None:
        """Takes note that the latest candidate failed its check."""
        assert self._subset is not None
        self._rejected.append(self._sweeps.pool.candidate(self._subset))
        self._learn(judgement, _BROKEN)
        self._sweeps.suspect(self._rejected[-1], judgement.worse)

    def proposal(self) -> Proposal:
        """Explains the latest candidate, with all the trials so far as evidence."""
        sweeps, subset = self._sweeps, self._subset
        leaked = dict(sorted(self._proposals.leaked.items(), key=lambda item: item[0].id))
        if subset is None:
            return Proposal(refused=leaked)
        pool, prediction, candidate = sweeps.pool, sweeps.prediction, sweeps.pool.candidate(subset)
        there = pool.shipped(pool.with_context(subset))
        found = {e: evidence_for(e, subset, sweeps, self._problem) for e in there}
        kept = {edit: one for edit, one in found.items() if is_proven(edit, one, sweeps)}
        context = candidate.minus([*pool.held.edits, *pool.shipped(subset), *kept])
        refused = refusals(subset, sweeps, self._problem)
        obsolete = {
            edit: Refusal.of(edit, ground="obsolete", reason="it is no longer shown to help")
            for needed in self._baseline.needed
            for edit in needed.edits
            if edit not in candidate.edits and edit not in refused
        }
        # A point that the user chose may have an addition that failed its test.
        unconfirmed = {e: r for e, r in self._additions.refused.items() if e not in candidate.edits}
        scores = prediction.by_case("score", np.array([pool.is_original, subset], bool)).max(0)
        helps = prediction.helps.tolist()
        return Proposal(
            kept=kept,
            examples={edit: examples(edit, one.helped, sweeps) for edit, one in kept.items()},
            unproven=[edit for edit in pool.shipped(subset) if edit not in kept],
            context=sorted(context.edits, key=lambda edit: edit.id),
            for_cache=self._for_cache,
            findable=self._findable.reasons(subset, pool),
            findable_for=self._findable.cases,
            refused=leaked | refused | obsolete | unconfirmed | self._findable.refused,
            unfixed=self._unfixed(subset),
            reliability={
                case: "unsolved" if score < _UNSOLVED else "flaky" if score < _STEADY else "steady"
                for case, score in zip(prediction.cases, scores, strict=True)
            },
            chances=[(e.target, e.text, p) for e, p in zip(pool.edits, helps, strict=True)],
        )

    def _learn(self, found: Judgement, least_loss: float) -> None:
        """A task costs far more than a step, so it joins a search on steps only if it broke."""
        assert self._subset is not None
        cases, changes = self._all_cases, found.comparison.differences()
        if self._problem.steps:
            cases = [case for case in cases if changes.get(case.id, 0) < -least_loss]
        self._sweeps.learn(cases, self._sweeps.pool.candidate(self._subset), found.comparison)

    def _ideas(self, audited: Sequence[Idea]) -> list[Idea]:
        problem, ideas = self._problem, [*self._problem.ideas, *audited]
        if not problem.start:
            return ideas
        trials, original = self._baseline.trials, problem.outline.original
        passing = {r.case_id for c, r in trials if r.passed and c != original}
        failing = [r for one in self._clusters for r in one.regressions if r.case.id not in passing]
        return ideas_worth_trying(problem.start, problem.outline, ideas, failing)

    async def _propose_other_wordings(self) -> None:
        """Asks again for the clusters that are still not fixed, with what was refused and why."""
        sweeps, subset = self._sweeps, self._sweeps.choice().subset
        unfixed, refused = self._unfixed(subset), refusals(subset, sweeps, self._problem)
        left = [one for one in self._clusters if one.lead.case.id in unfixed]
        if ideas := sweeps.offer(await self._proposals.for_clusters(left, [*refused.values()])):
            await sweeps.try_additions(ideas, _unsolved(left))
            await sweeps.explore()

    async def _choose(self, risk: float) -> tuple[Array, Array]:
        """Returns the keep rule's subset, and then the user's point or the one that pays best."""
        problem, sweeps, additions = self._problem, self._sweeps, self._additions
        while True:
            usual = sweeps.choice(risk).subset
            study = find_frontier(sweeps.prediction, usual, problem)
            best = study.subsets[study.frontier.recommended - 1]
            with self._reserving_budget_for_a_check(is_search=False):
                await additions.confirm(best)
            if not additions.unconfirmed(best):
                break
        self.log = self.log._replace(frontier=self.log.frontier or study)
        if problem.point_edits is not None:
            return usual, sweeps.pool.named(problem.point_edits)
        if problem.point is not None:
            check_point_number(problem.point, len(study.subsets))
        subset = study.subsets[study.frontier.chosen - 1]
        if problem.point is not None or self.log.cut_short:
            return usual, subset
        return usual, await sweeps.best_of(subset, self._rejected)

    def _kept_cacheable(self, subset: Array) -> Array:
        problem, sweeps = self._problem, self._sweeps
        if problem.point is not None:
            return subset
        size = sweeps.effects.token_size
        added = text_to_stay_cached(subset, sweeps.prediction, self._baseline, problem, size)
        self._for_cache = sweeps.pool.shipped(added)
        return np.asarray(subset | added)

    def _kept_findable(self, subset: Array) -> Iterator[Array]:
        """Yields it with the text that finds its tools, and again if its check had new queries."""
        first = self._findable.kept_findable(subset, self._sweeps.pool)
        yield first
        second = self._findable.kept_findable(first, self._sweeps.pool, is_new=False)
        if (second != first).any():
            yield second

    def _unfixed(self, subset: Array) -> dict[str, str]:
        prediction = self._sweeps.prediction
        sides = np.array([self._sweeps.pool.is_original, subset], bool)
        scores, costs = (prediction.by_case(name, sides) for name in ("score", "cost"))
        lost, is_costly = scores[0] - scores[1], costs[1] / costs[0] >= COSTLY_RATIO
        kinds = np.select(
            [lost > _BROKEN, scores[1] < _UNSOLVED, is_costly, lost > LOWER_SCORE],
            ["failed", "unsolved", "dearer", "doubtful"],
            "",
        )
        return {case: str(kind) for case, kind in zip(prediction.cases, kinds, strict=True) if kind}

    def _announce_forecast(self) -> None:
        problem, forecast = self._problem, self._workload.forecast()
        if not problem.start:
            usd = self._baseline.usd_each(problem.rules.price)
            meaning = f"A rollout is one attempt at one {problem.cases[0].noun}."
            self._progress.note(f"The run will take {forecast.describe(usd)}. {meaning}")
            if warning := forecast.shortfall(problem.budget, usd):
                self._progress.warn(warning)

    @contextmanager
    def _reserving_budget_for_a_check(self, is_search: bool = True) -> Iterator[None]:
        """Ends the search early if the budget would otherwise not pay for a check.

        The search also leaves room to confirm an addition.
        """
        problem, baseline = self._problem, self._baseline
        usd = _COST_ALLOWANCE * baseline.usd_each(problem.rules.price)
        before = 0 if self._rejected else len(baseline.trials)
        may_add = is_search and not self._sweeps.pool.is_original.all()
        problem.set_reserve(Reserve(self._workload.check, usd, before, may_add * 2 * LOOKS[1]))
        try:
            yield
        except SearchBudgetUsed as limit:
            if not self.log.cut_short:
                self._progress.warn(
                    f"The search ends early, to leave enough of {limit} for a check."
                )
            self.log = self.log._replace(cut_short=str(limit))
        finally:
            problem.set_reserve(None)


def _unsolved(clusters: Sequence[Cluster]) -> list[str]:
    return [r.case.id for one in clusters for r in one.regressions if r.kind == "unsolved"]
