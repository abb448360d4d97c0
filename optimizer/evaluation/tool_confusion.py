"""Counts which tools the agent calls in place of the expected ones."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pydantic import BaseModel

from optimizer.evals.cases import Case
from optimizer.evaluation.comparison import Rounds, pooled


class Confusion(BaseModel):
    """The trials that should call one tool and called another, as (count, out of) on each side."""

    expected: str
    called: str | None
    """None where they called no other."""
    original: tuple[int, int]
    stripped: tuple[int, int]
    optimized: tuple[int, int]


def confusions(cases: Sequence[Case], sides: Mapping[str, Rounds]) -> list[Confusion]:
    """Returns them with the optimized side's most frequent first."""
    counts = {side: _count(cases, trials) for side, trials in sides.items()}
    pairs = sorted({pair for wrong, _ in counts.values() for pair in wrong}, key=str)
    found = [
        Confusion(
            expected=expected,
            called=called,
            **{
                side: (wrong[expected, called], asked[expected])
                for side, (wrong, asked) in counts.items()
            },
        )
        for expected, called in pairs
    ]
    return sorted(found, key=lambda one: (-one.optimized[0], -one.stripped[0], -one.original[0]))


def _count(
    cases: Sequence[Case], rounds: Rounds
) -> tuple[Counter[tuple[str, str | None]], Counter[str]]:
    """A trial that never calls an expected tool counts for the first other one that it called."""
    wrong: Counter[tuple[str, str | None]] = Counter()
    asked: Counter[str] = Counter()
    trials = defaultdict(list)
    for rollout in (rollout for rollout in pooled(rounds) if not rollout.error):
        trials[rollout.case_id].append(rollout)
    for case in cases:
        options: dict[str, set[str]] = defaultdict(set)
        for call in case.calls or ():
            options[call.tool].update(option.tool for option in call.options)
        wanted = {tool for tools in options.values() for tool in tools}
        for rollout in trials.get(case.id, ()):
            called = [call.tool for call in rollout.trace.calls]
            instead = next((tool for tool in called if tool not in wanted), None)
            asked.update(options.keys())
            wrong.update((tool, instead) for tool, own in options.items() if own.isdisjoint(called))
    return wrong, asked
