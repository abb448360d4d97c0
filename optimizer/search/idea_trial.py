"""One idea on a few cases. Each question that is asked of it gets the verdict of a run."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from optimizer.evals.cases import Case
from optimizer.evaluation.check import Check
from optimizer.evaluation.trials import Trials
from optimizer.evaluation.verdict import Judgement
from optimizer.search.clusters import Regression, cluster
from optimizer.search.problem import Observer, Problem
from optimizer.search.proposals.from_ideas import Proposals
from optimizer.surface.edits import Candidate, Edit

CASES_A_USE, BYSTANDERS = 6, 10
_MARGIN = 0.3  # On six cases, which is about a run's on a whole eval. Only a run can keep an idea.


@dataclass(frozen=True)
class Use:
    claim: str
    control: Candidate
    base: Candidate
    """What the idea is added to. It lacks the text that the idea would stand in for."""
    cases: Sequence[Case]
    is_saving: bool = False


class IdeaTrial:
    """Filled in as it goes, so that one which runs out of rollouts can say how far it got."""

    def __init__(self, problem: Problem, trials: Trials, observer: Observer) -> None:
        self._problem, self._trials, self._observer = problem, trials, observer
        self._proposals = Proposals(problem, problem.ideas, problem.cases)
        self.edits: Sequence[Edit] = ()
        self.said: list[str] = []
        self.helped: list[str] = []
        self.harmed: list[str] = []
        self.promising = False

    async def run(self, uses: Sequence[Use], bystanders: Sequence[Case]) -> None:
        """The first use that holds, and then a look for harm."""
        for use in uses:
            self._observer.stage(f"trying whether it {use.claim}")
            if await self._holds(use):
                self._observer.stage("looking for harm")
                others = [case for case in bystanders if case.id not in self.helped]
                await self._look_for_harm(use, others[:BYSTANDERS])
                self.promising = not self.harmed
                return

    async def _holds(self, use: Use) -> bool:
        now = await self._trials.run(use.base, use.cases[:CASES_A_USE], "try")
        # To be saved on, a case has to pass. To be fixed, it has to fail.
        pairs = zip(use.cases, now, strict=False)
        fit = [(case, r) for case, r in pairs if not r.error and r.passed == use.is_saving]
        if not fit:
            return self._no(f"No case is left on which to see if it {use.claim}.")
        cases, edits = [case for case, _ in fit], self._proposals.not_text()
        if not (edits or use.is_saving):
            [first, *_] = cluster([Regression(case, "unsolved", r, None) for case, r in fit])
            edits = (await self._proposals.for_cluster(first))[:1]
        if not (edits := [edit for edit in edits if edit not in use.base.edits]):
            leaks = [f"It is refused untried: {r.reason}." for r in self._proposals.leaked.values()]
            return self._no(leaks[-1] if leaks else "It gives no edit that is new and allowed.")
        self.edits, treated = edits, use.base.plus(edits)
        if use.base != use.control and treated.tokens >= use.control.tokens:
            return self._no("It is no shorter than the text that it would stand in for.")
        if not use.is_saving:
            passed = {r.case_id for r in await self._trials.run(treated, cases, "try") if r.passed}
            if not passed:
                return self._no(f"No sign that it {use.claim}: 0 of {len(cases)} cases passed.")
            if use.base == use.control:
                cases = [case for case in cases if case.id in passed]
        found = await self._judge(use.control, treated, cases)
        if found.verdict != "improved":
            return self._no(f"It is not shown that it {use.claim}. {found.why}")
        self.helped = [case.id for case in cases]
        self.said.append(f"It {use.claim}: {len(cases)} of {len(fit)} cases, on fresh trials.")
        return True

    async def _judge(self, control: Candidate, treated: Candidate, cases: list[Case]) -> Judgement:
        rules = replace(self._problem.rules, margin=_MARGIN, least_rounds=2)
        return await Check(self._trials, control, cases).run(treated, rules)

    async def _look_for_harm(self, use: Use, cases: Sequence[Case]) -> None:
        """A case counts when it fails twice with the idea, and passes without it."""
        treated, suspects = use.base.plus(self.edits), list(cases)
        for candidate, passed in ((treated, False), (use.control, True), (treated, False)):
            found = await self._trials.run(candidate, suspects, "try harm")
            suspects = [c for c, r in zip(suspects, found, strict=True) if r.passed == passed]
        self.harmed = [case.id for case in suspects]
        if cases:
            self.said.append(f"It seems to break {len(suspects)} of {len(cases)} other cases.")

    def _no(self, why: str) -> bool:
        self.said.append(why)
        return False
