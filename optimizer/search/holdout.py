"""Step 1: splits the cases into search cases and held-out cases."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from optimizer.evals.cases import Case
from optimizer.files import digest


def split_cases(
    cases: Sequence[Case], holdout: float, seed: int, opened: Collection[str] = ()
) -> tuple[list[Case], list[Case]]:
    """Groups stay together. `opened` holds the keys of cases that an earlier run searched on.

    Groups are ordered by a hash, not shuffled, so adding a case moves few others.
    """
    groups: dict[tuple[str, str], list[Case]] = defaultdict(list)
    for case in cases:
        groups[("group", case.group) if case.group else ("case", case.id)].append(case)
    wanted = round(holdout * len(cases))
    held_out: set[str] = set()
    for name in sorted(groups, key=lambda name: digest([seed, name])):
        size = len(held_out) + len(groups[name])
        nearer = abs(size - wanted) < abs(len(held_out) - wanted)
        if nearer and size < len(cases) and not any(case.key in opened for case in groups[name]):
            held_out.update(case.id for case in groups[name])
    return [c for c in cases if c.id not in held_out], [c for c in cases if c.id in held_out]
