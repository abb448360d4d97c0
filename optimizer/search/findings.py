"""Step 6: from edits that seem to mend some cases to a finding, or a refusal."""

from collections.abc import Sequence
from statistics import fmean, median

from optimizer.evals.scoring import PASS_MARK
from optimizer.models.prices import Price
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.gate import NET_CASES, Evidence, Pair
from optimizer.search.goals import Goal
from optimizer.search.sequential import confirm
from optimizer.search.state import Change, Finding, Search
from optimizer.surface.edits import Candidate, Edit


async def confirm_edits(
    search: Search, base: Candidate, edits: tuple[Edit, ...], goals: Sequence[Goal]
) -> Finding:
    """Each edit is tested against the set without it. The finding may come back unconfirmed."""
    treated = base.plus(edits)
    evidence = await side_by_side(
        confirm(search.trials, treated, treated.minus([edit]), goals, edit.id, search.stake)
        for edit in edits
    )
    needed = tuple(edit for edit, found in zip(edits, evidence, strict=True) if found.confirmed)
    if needed and needed != edits:
        return await confirm_edits(search, base, needed, goals)
    return finding_of(edits, evidence, goals, search.price)


def finding_of(
    edits: tuple[Edit, ...], evidence: Sequence[Evidence], goals: Sequence[Goal], price: Price
) -> Finding:
    pairs = [pair for found in evidence for pair in found.pairs]
    mended = tuple(goal for goal in goals if pairs and _is_mended(goal, pairs))
    added = (
        [
            pair.treated.trace.prompt_tokens - pair.control.trace.prompt_tokens
            for pair in found.pairs
        ]
        for found in evidence
    )
    tokens = sum(round(median(sizes or [0])) for sizes in added)
    return Finding(edits, tuple(evidence), mended, changes(mended, pairs, price), tokens)


def changes(goals: Sequence[Goal], pairs: Sequence[Pair], price: Price) -> dict[str, Change]:
    """What the treated side did to each case. Trials are pooled, as a case has only a few."""
    found: dict[str, Change] = {}
    for saving in (False, True):
        names = {goal.case.id for goal in goals if goal.is_saving == saving}
        if not names:
            continue
        pool = [pair for pair in pairs if pair.goal.case.id in names] or pairs
        score = fmean(p.treated.score - p.control.score for p in pool)
        # A dearer case should pass either way, so a small difference in its score is noise.
        score = 0.0 if saving and score < PASS_MARK else score
        cost = fmean(price.cost(p.treated.trace) - price.cost(p.control.trace) for p in pool)
        seconds = fmean(p.treated.trace.seconds - p.control.trace.seconds for p in pool)
        found |= dict.fromkeys(sorted(names), Change(score, cost, seconds))
    return found


def _is_mended(goal: Goal, pairs: Sequence[Pair]) -> bool:
    """A case that the confirmation did not get to stands on the trial that picked it."""
    own = [pair for pair in pairs if pair.goal is goal]
    met, missed = goal.tally(pair.treated for pair in own)
    return not own or (met >= missed and any(pair.outcome > 0 for pair in own))


def why_unconfirmed(finding: Finding, deterministic: bool) -> str:
    evidence = finding.evidence[0]
    if deterministic:
        net = evidence.wins - evidence.losses
        return f"mends {net}, and a deterministic agent must show a net of {NET_CASES}"
    return f"noise could explain it ({evidence})"
