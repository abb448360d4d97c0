"""Round values for a plot's axis."""

import math
from collections.abc import Sequence


def round_values(low: float, high: float, most_steps: int, factors: Sequence[float]) -> list[float]:
    """From `low` to `high`, in steps of a power of ten times the first factor that fits."""
    unit = 10.0 ** math.floor(math.log10((high - low) / most_steps))
    steps = (unit * factor for factor in factors)
    step = next(s for s in steps if math.ceil(high / s) - math.floor(low / s) <= most_steps)
    return [n * step for n in range(math.floor(low / step), math.ceil(high / step) + 1)]
