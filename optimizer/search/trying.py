"""One idea against what a run ships, on a few cases. It is a look ahead, and keeps nothing."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, field

from optimizer.evals.cases import Case
from optimizer.search.clusters import cluster
from optimizer.search.findings import finding_of
from optimizer.search.goals import Goal
from optimizer.search.ranking import Ranking
from optimizer.search.regressions import Regression
from optimizer.search.sequential import confirm, met_once
from optimizer.search.state import Search, Standing
from optimizer.surface.edits import Candidate, Edit

CASES_A_USE, BYSTANDERS = 6, 10


@dataclass(frozen=True)
class Use:
    """What an idea might be good for: to mend `cases` under `control`, or to save on them."""

    claim: str
    control: Candidate
    cases: Sequence[Case]
    saving: bool = False
    under_tokens: int | None = None
    """Of the kept edit that it would stand in for."""


@dataclass
class Trial:
    """Filled in as it goes, so that a try which runs out of rollouts can say how far it got."""

    edits: Sequence[Edit] = ()
    said: list[str] = field(default_factory=list)
    helped: list[str] = field(default_factory=list)
    harmed: list[str] = field(default_factory=list)
    promising: bool = False


async def try_uses(
    search: Search, ranking: Ranking, uses: Sequence[Use], bystanders: Sequence[Case], trial: Trial
) -> None:
    """The first use that is confirmed, and then a look for harm."""
    for use in uses:
        search.observer.stage(f"trying whether it {use.claim}")
        if await _holds(search, ranking, use, trial):
            search.observer.stage("looking for harm")
            others = [case for case in bystanders if case.id not in trial.helped]
            await _look_for_harm(search, use.control, others[:BYSTANDERS], trial)
            trial.promising = not trial.harmed
            return


async def _holds(search: Search, ranking: Ranking, use: Use, trial: Trial) -> bool:
    cases, trials = use.cases[:CASES_A_USE], search.trials
    now = await trials.by_case(use.control, cases, "try")
    standings = [Standing(case, [], now[case.id]) for case in cases if now[case.id]]
    # To be saved on, a case has to pass. To be mended, it has to fail.
    standings = [s for s in standings if s.current[0].passed == use.saving]
    if not standings:
        trial.said.append(f"No case is left on which to see if it {use.claim}.")
        return False
    edits = ranking.not_text()
    if use.saving:
        goals = [Goal(s.case, sys.maxsize, None) for s in standings]
    else:
        goals = [Goal(s.case) for s in standings]
        failures = [Regression(s, g, "unsolved") for s, g in zip(standings, goals, strict=True)]
        edits = edits or (await ranking.ideas_for(cluster(failures)[0]))[:1]
    if not (edits := [edit for edit in edits if edit not in use.control.edits]):
        refused = [f"It is refused untried: {refusal.reason}." for refusal in search.refusals]
        trial.said.append(refused[-1] if refused else "It gives no edit that is new and allowed.")
        return False
    trial.edits, treated = edits, use.control.plus(edits)
    if use.under_tokens is not None and sum(edit.tokens for edit in edits) >= use.under_tokens:
        trial.said.append("It is no shorter than the text that it would stand in for.")
        return False
    hopeful = goals if use.saving else await met_once(trials, treated, goals, "try")
    if not hopeful:
        trial.said.append(f"No sign that it {use.claim}: 0 of {len(goals)} cases passed.")
        return False
    evidence = await confirm(trials, treated, use.control, hopeful, "try", search.stake)
    if not evidence.confirmed:
        trial.said.append(f"Whether it {use.claim} is not confirmed ({evidence}).")
        return False
    finding = finding_of(tuple(edits), [evidence], hopeful, search.price)
    trial.helped = [goal.case.id for goal in finding.mended]
    trial.said.append(f"It {use.claim}: {len(trial.helped)} of {len(goals)} cases ({evidence}).")
    return True


async def _look_for_harm(
    search: Search, control: Candidate, cases: Sequence[Case], trial: Trial
) -> None:
    """A case counts when it fails twice with the idea, and passes without it."""
    trials, treated = search.trials, control.plus(trial.edits)
    suspects = list(cases)
    for candidate, passed in ((treated, False), (control, True), (treated, False)):
        found = await trials.by_case(candidate, suspects, "try harm")
        suspects = [case for case in suspects if any(r.passed == passed for r in found[case.id])]
    trial.harmed = [case.id for case in suspects]
    if cases:
        trial.said.append(f"It seems to break {len(suspects)} of {len(cases)} other cases.")
