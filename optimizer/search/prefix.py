"""Step 5: trying a ranking's edits in groups, to find the few that mend a case.

The shortest prefix that mends the case ends in an edit that it needs. Trials are noisy, so this
is a probabilistic bisection: each trial reweighs all possible lengths, and the next is run where
the weight is split in half. A wrong turn costs a few trials and is not final.
"""

from collections.abc import Sequence
from itertools import accumulate

from optimizer.rollouts.tasks import side_by_side
from optimizer.search.regressions import Regression
from optimizer.search.sequential import screen
from optimizer.search.trials import Trials
from optimizer.surface.edits import Candidate, Edit

MAX_TOGETHER = 4
MAX_TOGETHER_ONCE = 2  # For a deterministic agent, more than that are fitted to the one case.
SURE = 0.9  # The screen and the confirmation follow, and catch most wrong picks.
MAX_TRIALS = 30
_USUAL_TRIALS = 10
_ALREADY_MENDED, _NOT_IN_RANKING = 0.03, 0.04
_RANK_OFFSET = 5  # The prior falls as 1 / (rank + this): relevance is a hint, and no more.
_MENDED_RATE, _UNMENDED_RATE, _RATE_WEIGHT = 0.92, 0.14, 4


async def find_edits(
    trials: Trials, base: Candidate, ranking: Sequence[Edit], regression: Regression, test: str
) -> tuple[Edit, ...] | None:
    """Edits that seem to mend the case on top of `base`: none at all if it seems mended already."""
    fixed: tuple[Edit, ...] = ()
    while ranking and len(fixed) < (MAX_TOGETHER_ONCE if trials.deterministic else MAX_TOGETHER):
        length = await _shortest_prefix(trials, base.plus(fixed), ranking, regression, test)
        if not length:
            return None if length is None else fixed
        fixed, ranking = (*fixed, ranking[length - 1]), ranking[: length - 1]
        if await screen(trials, base.plus(fixed), regression.goal, test):
            return fixed
    return None


async def _shortest_prefix(
    trials: Trials, base: Candidate, ranking: Sequence[Edit], regression: Regression, test: str
) -> int | None:
    """Its length, or None when even the whole ranking does not mend the case."""
    goal = regression.goal
    mended, unmended = (1.0, 0.0) if trials.deterministic else _pass_rates(regression)
    by_rank = [1 / (rank + _RANK_OFFSET) for rank in range(len(ranking))]
    scale = (1 - _ALREADY_MENDED - _NOT_IN_RANKING) / sum(by_rank)
    weights = [_ALREADY_MENDED, *(weight * scale for weight in by_rank), _NOT_IN_RANKING]
    drawn = 0
    while drawn < MAX_TRIALS and max(weights) < (1.0 if trials.deterministic else SURE):
        up_to = list(accumulate(weights[:-1]))
        # Trials side by side tell a little less than as many in a row, in a part of the time.
        # The slowest search holds up its whole wave, so it runs more of them.
        count = 1 if trials.deterministic else 2 if drawn < _USUAL_TRIALS else 4
        shares = [n / (count + 1) for n in range(1, count + 1)]
        lengths = [
            min(range(len(up_to)), key=lambda k: (abs(up_to[k] - share), not weights[k]))
            for share in shares
        ]
        batches = await side_by_side(
            trials.run(base.plus(ranking[:length]), [goal.case], "prefix", test)
            for length in lengths
        )
        drawn += len(lengths)
        for length, [rollout] in zip(lengths, batches, strict=True):
            if rollout.error:
                continue
            inside, beyond = (mended, unmended) if goal.met(rollout) else (1 - mended, 1 - unmended)
            weights = [w * (inside if k <= length else beyond) for k, w in enumerate(weights)]
            total = sum(weights)
            weights = [weight / total for weight in weights]
    best = weights.index(max(weights))
    return best if best <= len(ranking) and weights[best] > 0.5 else None


def _pass_rates(regression: Regression) -> tuple[float, float]:
    """With and without what the case needs: the usual rates, moved by the case's own trials."""

    def rate(usual: float, tally: tuple[int, int]) -> float:
        return (_RATE_WEIGHT * usual + tally[0]) / (_RATE_WEIGHT + sum(tally))

    goal, standing = regression.goal, regression.standing
    original = (0, 0) if regression.kind == "unsolved" else goal.tally(standing.original)
    mended, unmended = (
        rate(_MENDED_RATE, original),
        rate(_UNMENDED_RATE, goal.tally(standing.current)),
    )
    return min(max(mended, 0.7), 0.95), min(max(unmended, 0.1), 0.4)
