"""Forecasts how many rollouts a run will take, and whether the budget has room for them."""

import math
from dataclasses import dataclass

from optimizer.config import BudgetConfig
from optimizer.evaluation.verdict import Rules
from optimizer.stats.noninferiority import BOUNDARY, margin_supported

# Of one case's difference between two trials, when 15% of cases are flaky.
USUAL_SPREAD = 0.34
# Rollouts for each search case, as the benchmark's usual and diffuse worlds take them.
_USUAL, _MOST = {False: 7, True: 9}, {False: 40, True: 20}


@dataclass(frozen=True)
class Forecast:
    """Rollouts for the whole run."""

    least: int
    expected: int
    most: int

    def describe(self, usd_each: float | None) -> str:
        said = f"about {self.expected:,} rollouts ({self.least:,} to {self.most:,})"
        if not usd_each:
            return said
        least, expected, most = (usd_each * n for n in (self.least, self.expected, self.most))
        return f"{said} and {usd(expected)} ({usd(least)} to {usd(most)})"

    def shortfall(self, budget: BudgetConfig, usd_each: float | None) -> str | None:
        for key, each, shown in [("rollouts", 1, "{:,.0f}".format), ("usd", usd_each, usd)]:
            limit = getattr(budget, key)
            if limit is not None and each and limit < each * self.expected:
                chance = "cannot" if limit < each * self.least else "will probably not"
                return (
                    f"budget.{key} is {limit:g}, which {chance} finish this run. "
                    f"Raise it to {shown(each * self.most)}, now or when the run stops."
                )
        return None


@dataclass(frozen=True)
class Workload:
    cases: int
    searched: int
    rules: Rules
    is_by_step: bool = False
    """The search runs recorded steps, so that all cases are held out."""
    deferral: int = 0
    """The most rollouts that measuring deferral takes."""

    @property
    def check(self) -> int:
        """The rollouts of one check that passes, and the stripped's on the held-out cases."""
        rules, held_out = self.rules, self.cases - self.searched * (not self.is_by_step)
        if rules.deterministic:
            return self.cases + 2 * held_out
        needed = math.ceil((BOUNDARY * USUAL_SPREAD / rules.margin) ** 2 / self.cases)
        return 2 * self.cases * min(max(needed, rules.min_rounds), rules.max_rounds) + held_out

    @property
    def longest_check(self) -> int:
        return self.check if self.rules.deterministic else 2 * self.cases * self.rules.max_rounds

    @property
    def narrowest_margin(self) -> float:
        """The narrowest margin that the longest check could show, at the usual noise."""
        if self.rules.deterministic:
            return 1 / self.cases
        return margin_supported(USUAL_SPREAD / math.sqrt(self.cases), self.rules.max_rounds)

    def forecast(self) -> Forecast:
        once = self.rules.deterministic
        shortest, longest = (1, 1) if once else (self.rules.min_rounds, self.rules.max_rounds)
        return Forecast(
            least=2 * self.cases * shortest + (0 if once else 2 * self.searched),
            expected=_USUAL[once] * self.searched + self.check + self.deferral,
            most=_MOST[once] * self.searched + 3 * self.cases * longest + self.deferral,
        )


def usd(amount: float) -> str:
    """Small amounts get two significant digits, so that none reads as free."""
    digits = 1 - math.floor(math.log10(amount)) if 0 < amount < 0.1 else 2
    return f"${amount:,.{digits}f}"
