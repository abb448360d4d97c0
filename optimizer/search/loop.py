"""The loop: strip, cluster what regressed, propose, sweep, keep what pays, and check it."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from optimizer.errors import Incomplete
from optimizer.evals.cases import Case
from optimizer.evaluation.check import PURPOSE, Check
from optimizer.evaluation.trials import Trials
from optimizer.evaluation.verdict import Judgement
from optimizer.rollouts.rollout import Reserve, SearchOver
from optimizer.search.alternatives import Alternatives
from optimizer.search.baseline import Baseline, run_baseline
from optimizer.search.clusters import Cluster, cluster, find_regressions
from optimizer.search.forecast import Workload
from optimizer.search.frontier import find_frontier
from optimizer.search.holdout import split_cases
from optimizer.search.keep_rule import RISK
from optimizer.search.outcome import Outcome, Proposal
from optimizer.search.problem import Observer, Problem
from optimizer.search.proposals.from_ideas import Proposals, audited
from optimizer.search.refusal import Refusal
from optimizer.search.sweeps import Sweeps
from optimizer.search.warm_start import ideas_worth_trying
from optimizer.stats.likelihoods import Array

# Shares of the margin. The model's doubts about text are mostly its prior's, and a check dispels
# them for fewer rollouts than sweeps do. So the first candidate leaves more to chance.
_RISKS = (0.6, RISK, RISK, RISK / 2)
_REGRET, _FINAL_REGRET = 0.5, 0.22
_DEARER = 1.25  # The mean of a few dozen rollouts is no sure guide to the next few hundred.


async def optimize(problem: Problem, trials: Trials, observer: Observer) -> Outcome:
    """A run that is stopped returns as well, with the verdict `incomplete`."""
    loop = _Loop(problem, trials, observer, problem.rules.mix.per_agent(problem.cases))
    try:
        await loop.run()
    except (Incomplete, asyncio.CancelledError) as stop:
        return replace(loop.outcome, verdict="incomplete", stopped=stop)
    return loop.outcome


@dataclass
class _Loop:
    problem: Problem
    trials: Trials
    observer: Observer
    cases: Sequence[Case]
    outcome: Outcome = field(default_factory=Outcome)

    async def run(self) -> None:
        problem, outcome, stage = self.problem, self.outcome, self.observer.stage

        # 1. Split the cases. Nothing sees a held-out case before the check.
        parts = split_cases(problem.cases, problem.holdout, problem.config.seed, problem.seen)
        searched, outcome.held_out = map(problem.rules.mix.per_agent, parts)

        # 2. Run the original, hold the text that it cannot vouch for, and run the stripped.
        outcome.baseline = baseline = await run_baseline(
            problem, self.trials, searched, self.observer
        )

        # 3. Cluster the traces that regressed.
        clusters, proposals = self._cluster(baseline, searched)

        sweeps = Sweeps(problem, self.trials, baseline, searched)
        outcome.timeline = sweeps.timeline
        self._forecast(baseline)
        with self._leaving_enough_for_a_check(baseline):
            # 4. Propose ideas for each cluster, beside the original's text. Try the obvious first.
            stage("searching")
            ideas = sweeps.offer(await proposals.for_clusters(clusters), clusters)
            await sweeps.try_additions(ideas, _unsolved(clusters))
            await (sweeps.retest() if problem.start else sweeps.try_rules_of_thumb())
        if not sweeps.pool.edits:
            outcome.verdict, outcome.why = "unchanged", "All text is held, and no idea applies."
            await self._finish(Proposal(problem.outline.original), baseline, proposals)
            return

        alternatives = Alternatives(problem, sweeps, proposals)
        check = Check(self.trials, problem.outline.original, self.cases)
        for risk in _RISKS:
            # 5. Sweep where the model is least sure, and try cheaper ways to do what helps.
            with self._leaving_enough_for_a_check(baseline):
                await sweeps.explore()
                await self._propose_again(clusters, proposals, sweeps)
                await sweeps.confirm(risk)
                await alternatives.try_all()

            # 6. Keep what is expected to pay. After a failed check, less is left to chance.
            choice = sweeps.choice(risk)
            frontier = find_frontier(sweeps.prediction, choice.subset, problem.config)
            outcome.frontier = outcome.frontier or frontier
            if problem.point_edits is not None:
                subset = sweeps.pool.named(problem.point_edits)
            else:
                subset = frontier.point(problem.point).subset
            if problem.point is None and not outcome.cut_short:
                subset = await sweeps.best_of(subset, [tried for tried, _ in outcome.checks])

            # 7. Check it on fresh trials. If that fails, they join the model, and it goes on.
            if await self._check(subset, choice.subset, sweeps, check):
                break
            proposals.protect(self.cases)

        await self._finish(Proposal.of(subset, sweeps, problem), baseline, proposals)

    def _cluster(self, baseline: Baseline, cases: list[Case]) -> tuple[list[Cluster], Proposals]:
        problem, outcome = self.problem, self.outcome
        stripped, original = baseline.of(baseline.stripped), problem.outline.original
        before = {r.case_id: r for c, r in baseline.trials if c != baseline.stripped}
        clusters = cluster(find_regressions(cases, before, stripped))
        for one in clusters:
            names = [regression.case.id for regression in one.regressions]
            symptom = f"{one.symptom}{', under the original too' * (one.lead.kind == 'unsolved')}"
            outcome.clusters.append((symptom, names, one.lead))
            does = {"dearer": "cost more when stripped", "failed": "fail when stripped"}
            said = does.get(one.lead.kind, "fail with the original too")
            self.observer.note(f"{len(names)} of {len(cases)} cases {said}: {one.symptom}")
        unshaped = [r for c, r in baseline.trials if c.is_text_only]
        findings = audited(problem, unshaped)
        outcome.clusters += [(symptom, names, None) for _, symptom, names in findings]
        ideas = [*problem.ideas, *(idea for idea, *_ in findings)]
        if problem.start:
            passing = {r.case_id for c, r in baseline.trials if r.passed and c != original}
            failing = [r for one in clusters for r in one.regressions if r.case.id not in passing]
            ideas = ideas_worth_trying(problem.start, problem.outline, ideas, failing)
        return clusters, Proposals(problem, ideas, cases)

    async def _propose_again(
        self, clusters: list[Cluster], proposals: Proposals, sweeps: Sweeps
    ) -> None:
        """Other wordings, for the clusters that are still open."""
        so_far = Proposal.of(sweeps.choice().subset, sweeps, self.problem)
        left = [one for one in clusters if one.lead.case.id in so_far.still_open]
        if ideas := sweeps.offer(await proposals.for_clusters(left, so_far.refusals)):
            await sweeps.try_additions(ideas, _unsolved(left))
            await sweeps.explore()

    async def _check(self, subset: Array, usual: Array, sweeps: Sweeps, check: Check) -> bool:
        """Returns whether the run is over."""
        problem, outcome, outline = self.problem, self.outcome, self.problem.outline
        candidate, is_chosen = sweeps.pool.candidate(subset), problem.point is not None
        if not (changed := outline.changed_places(candidate)):
            outcome.verdict = "unchanged"
            outcome.why = outcome.why or "No text could be shown safe to drop, and no edit to help."
            return True
        if any(tried == candidate and found.is_final for tried, found in outcome.checks):
            return False
        rules = replace(
            problem.rules,
            rate=None if is_chosen else problem.rules.rate,
            held_out=[case.id for case in outcome.held_out],
            changed_tools={place.tool for place in changed if place.tool},
        )
        accepted = max(0, sweeps.regret(subset) - sweeps.regret(usual))

        def shows_a_better_candidate(so_far: Judgement) -> bool:
            sweeps.learn(self.cases, candidate, so_far.comparison)
            most = (_FINAL_REGRET if so_far.is_final else _REGRET) * rules.margin
            may_lose = so_far.loss.at_most > 0
            return may_lose and not is_chosen and sweeps.regret(subset) - accepted > most

        self.observer.stage(f"checking {candidate.tokens:,} instruction tokens on fresh trials")
        found = await check.run(candidate, rules, shows_a_better_candidate)
        outcome.checks.append((candidate, found))
        outcome.original, outcome.why = found.comparison.original, found.why
        is_over = is_chosen or found.verdict == "improved"
        outcome.verdict = found.verdict if is_over else "unchanged"
        if not is_over:
            sweeps.suspect(candidate, found.worse)
            self.observer.note(f"Not shown to be safe. {found.why}")
            self.observer.stage("searching for what was lost")
        return is_over

    async def _finish(self, proposal: Proposal, baseline: Baseline, proposals: Proposals) -> None:
        """Completes the figures of the original and the stripped, and tells of the result."""
        outcome, original = self.outcome, self.problem.outline.original
        outcome.proposal = proposal
        if not outcome.original:
            outcome.original = [await self.trials.by_case(original, self.cases, PURPOSE)]
        if checked := [found for tried, found in outcome.checks if tried == baseline.stripped]:
            outcome.stripped = checked[-1].comparison.candidate
        else:
            known = {name: [rollout] for name, rollout in baseline.of(baseline.stripped).items()}
            rest = [case for case in self.cases if case.id not in known]
            outcome.stripped = [
                known | await self.trials.by_case(baseline.stripped, rest, "stripped")
            ]
        said = {edit for refusal in proposal.refusals for edit in refusal.edits}
        outcome.refusals = [
            *sorted(proposals.leaked.values(), key=lambda refusal: refusal.edits[0].id),
            *proposal.refusals,
            *(
                Refusal((edit,), "obsolete", "it is no longer shown to help")
                for lesson in baseline.lessons
                for edit in lesson.edits
                if edit not in proposal.candidate.edits and edit not in said
            ),
        ]
        for one in outcome.kept:
            self.observer.kept((one.edit,), f"It {one.effect}: {one}.")
        for refusal in outcome.refusals:
            self.observer.refused(refusal)

    def _forecast(self, baseline: Baseline) -> None:
        problem, usd = self.problem, baseline.usd_each(self.problem.rules.price)
        forecast = Workload(len(self.cases), len(baseline.touched), problem.rules).forecast()
        if not problem.start:
            self.observer.note(f"The run will take {forecast.describe(usd)}.")
            if warning := forecast.shortfall(problem.budget, usd):
                self.observer.warn(warning)

    @contextmanager
    def _leaving_enough_for_a_check(self, baseline: Baseline) -> Iterator[None]:
        """Ends the search early, where the budget would otherwise not pay for its check."""
        problem, usd = self.problem, _DEARER * baseline.usd_each(self.problem.rules.price)
        check = Workload(len(self.cases), len(baseline.touched), problem.rules).check
        problem.hold_back(Reserve(check, usd, 0 if self.outcome.checks else len(baseline.trials)))
        try:
            yield
        except SearchOver as over:
            if not self.outcome.cut_short:
                self.observer.warn(f"{over} leaves only enough for a check. The search ends.")
            self.outcome.cut_short = str(over)
        finally:
            problem.hold_back(None)


def _unsolved(clusters: Sequence[Cluster]) -> list[str]:
    return [r.case.id for one in clusters for r in one.regressions if r.kind == "unsolved"]
