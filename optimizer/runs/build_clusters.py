"""Builds the `clusters` of `result.json`.

A cluster is found from one trial a side. Here all later trials correct what is said of it, and
the final comparison says whether it is fixed.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from statistics import fmean

from optimizer.audit.findings import audit
from optimizer.audit.rule import Context, Sample
from optimizer.evals.cases import PASS_THRESHOLD, counted
from optimizer.evaluation.comparison import Comparison, pooled
from optimizer.rollouts.rollout import Rollout
from optimizer.search.failure_clusters import LOWER_SCORE, Regression, costs_more
from optimizer.search.outcome import Outcome
from optimizer.search.result_types import ClusterSummary

ByCase = Mapping[str, Sequence[Rollout]]


def clusters_of(outcome: Outcome, final: Comparison) -> list[ClusterSummary]:
    """`final` compares the original with what ships, which under `unchanged` is the original."""
    if not (baseline := outcome.baseline):
        return []
    original, ships = _by_case(pooled(final.original)), _by_case(pooled(final.candidate))
    whole, first = outcome.problem.outline.original, baseline.of(baseline.stripped)
    with_text = _by_case([*baseline.of(whole).values(), *pooled(final.original)])
    checks = (found.comparison for tried, found in outcome.checks if tried == baseline.stripped)
    stripped = _by_case([*first.values(), *(r for c in checks for r in pooled(c.candidate))])
    before = {rollout.case_id: rollout for c, rollout in baseline.trials if c != baseline.stripped}
    worse = outcome.checks[-1][1].worse if outcome.checks and outcome.verdict != "unchanged" else []

    def is_unfixed(case: str, kind: str) -> bool:
        now, was = ships[case], original.get(case) or [before[case]]
        score, usual = _mean(now), _mean(was)
        if kind == "unsolved":
            return score < PASS_THRESHOLD
        # A flaky case also fails at times with the original, so one failure is not enough.
        fails = score < PASS_THRESHOLD and score < before[case].score - LOWER_SCORE
        is_lower = max(rollout.score for rollout in now) < usual - LOWER_SCORE
        is_costlier = kind == "dearer" and fmean(costs_more(*p) for p in product(now, was)) > 0.5
        return fails or is_lower or is_costlier or case in worse

    found = []
    for summary, lead in outcome.log.clusters:
        if lead:
            description = _description(summary, lead, stripped, with_text)
            summary = summary.model_copy(update={"description": description})
        measured = [case for case in summary.cases if case in ships]
        if outcome.stopped or not measured:
            found.append(summary.model_copy(update={"state": "not measured"}))
        elif not lead:
            remains = _is_still_found(summary, outcome, pooled(final.candidate))
            found.append(summary.with_unfixed(summary.cases if remains else []))
        else:
            unfixed = [case for case in measured if is_unfixed(case, lead.kind)]
            summary = summary.with_unfixed(unfixed)
            if outcome.verdict == "unchanged" and not (unfixed and lead.kind == "unsolved"):
                summary = summary.model_copy(update={"state": "original stays"})
            elif not unfixed and len(measured) < len(summary.cases):
                summary = summary.model_copy(update={"state": "not measured"})
            found.append(summary)
    return found


def _is_still_found(summary: ClusterSummary, outcome: Outcome, final: Sequence[Rollout]) -> bool:
    """Audits the final traces for a finding of the first ones."""
    if outcome.ships.is_text_only:
        return True
    tools = outcome.problem.outline.tools
    calls = [call for rollout in final for call in rollout.trace.calls if not call.blocked]
    named = (call for call in calls if summary.symptom.endswith(f" ({call.tool})"))
    findings = audit(Context([Sample.of(call) for call in named if call.tool in tools], tools))
    return summary.symptom in (f"{one.rule.name} ({one.tool})" for one in findings)


def _description(
    summary: ClusterSummary, lead: Regression, stripped: ByCase, with_text: ByCase
) -> str:
    """Keeps the cause, which is of the first traces, and claims no more than all trials show."""
    cases, cause = summary.cases, summary.description.partition(": ")[2]
    subject, ending = counted([lead.case] * len(cases)), "s" * (len(cases) == 1)
    without = [rollout for case in cases for rollout in stripped.get(case, ())]
    original = [rollout for case in cases for rollout in with_text.get(case, ())]
    failed, failed_anyway = (sum(not r.passed for r in side) for side in (without, original))
    if lead.kind == "dearer":
        return summary.description
    if lead.kind == "unsolved":
        if failed_anyway == len(original):
            return summary.description
        claim = f"fail{ending} {failed_anyway} of {len(original)} trials with the original text too"
    elif not without or (failed == len(without) and not failed_anyway):
        return summary.description
    elif not (failed or failed_anyway):
        claim = f"score{ending} lower without descriptions"
    else:
        claim = (
            f"fail{ending} {failed} of {len(without)} trial{'s' * (len(without) > 1)} without "
            f"descriptions, and {failed_anyway} of {len(original)} with them"
        )
    return f"{subject} {claim}: {cause}"


def _by_case(rollouts: Iterable[Rollout]) -> ByCase:
    """Errors are left out. A deterministic agent's one trial may come twice, and counts once."""
    found = defaultdict(list)
    for rollout in {id(one): one for one in rollouts if not one.error}.values():
        found[rollout.case_id].append(rollout)
    return dict(found)


def _mean(rollouts: Sequence[Rollout]) -> float:
    return fmean(rollout.score for rollout in rollouts)
