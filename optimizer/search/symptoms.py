"""The clusters that a run reports: of regressions, and of what the audit finds in its traces."""

from collections.abc import Sequence
from dataclasses import replace

from optimizer.audit.findings import audit
from optimizer.audit.sample import Context, Sample
from optimizer.ideas.idea import Idea
from optimizer.search.clusters import cluster
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.regressions import Regression


def note_clusters(regressions: Sequence[Regression], outcome: Outcome) -> None:
    for found in cluster(regressions):
        names = [regression.goal.case.id for regression in found.regressions]
        symptom = f"{found.symptom}{', under the original too' * (found.lead.kind == 'unsolved')}"
        outcome.examples[len(outcome.clusters)] = found.lead.example
        outcome.clusters.append((symptom, names))
        outcome.search.observer.note(f"{len(names)} open: {symptom}")


def audit_traces(problem: Problem, outcome: Outcome) -> list[Idea]:
    """What the audit finds in the search cases' traces are clusters too, each with its idea."""
    samples = {
        name: [Sample.of(c) for r in s.original + s.current for c in r.trace.calls if not c.blocked]
        for name, s in outcome.search.standings.items()
    }
    real = [x for found in samples.values() for x in found if x.tool in problem.outline.tools]
    ideas = []
    for finding in audit(Context(real, problem.outline.tools)):
        if idea := finding.idea(problem.read_only):
            ideas.append(replace(idea, name=f"audit/{idea.name}"))
            cases = [
                n for n, found in samples.items() if any(x.tool == finding.tool for x in found)
            ]
            outcome.clusters.append((f"{finding.rule.name} ({finding.tool})", cases))
    return ideas
