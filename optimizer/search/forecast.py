"""How many rollouts a run will take, and whether the budget has room for them."""

from dataclasses import dataclass
from statistics import fmean

from optimizer.config import BudgetConfig
from optimizer.search.gate import CONFIRM_STAKE, confirm_stake
from optimizer.search.state import Search

USUAL_OPEN, MOST_OPEN = 0.25, 0.5  # The share of search cases that stripping leaves open.
# Rollouts for each search case, and on top of that for each open one. For a noisy agent these are
# fitted to the planted worlds of the benchmark.
_NOISY, _DETERMINISTIC = (4.0, 34.0), (3.0, 6.0)
_GROWTH = 0.2  # A larger eval asks for more evidence, and has more edits to tell apart.
_UNLUCKY = 1.5  # A search may take so many times the usual, and a repair is then measured too.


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
        return f"{said} and {_usd(expected)} ({_usd(least)} to {_usd(most)})"

    def shortfall(self, budget: BudgetConfig, usd_each: float | None) -> str | None:
        for key, each, shown in [("rollouts", 1, "{:,.0f}".format), ("usd", usd_each, _usd)]:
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
    trials: int
    deterministic: bool

    @property
    def final(self) -> int:
        """The rollouts of step 8. A deterministic agent's search cases are known by then."""
        if self.deterministic:
            return 3 * (self.cases - self.searched)
        return self.cases * (2 * self.trials + 1)

    @property
    def reserve(self) -> int:
        """For step 8 with no repair, and the trials that tell which of its losses are real."""
        if self.deterministic:
            return 3 * self.cases - self.searched
        return self.final + self.cases

    @property
    def repair_reserve(self) -> int:
        """To measure a mended result."""
        return self.cases * (1 if self.deterministic else self.trials + 1)

    def forecast(self, open_cases: int | None = None) -> Forecast:
        a_case, an_open_case = _DETERMINISTIC if self.deterministic else _NOISY
        an_open_case *= (confirm_stake(self.cases) / CONFIRM_STAKE) ** _GROWTH
        usual, most = (
            share * self.searched if open_cases is None else open_cases
            for share in (USUAL_OPEN, MOST_OPEN)
        )
        again = self.cases * (1 if self.deterministic else self.trials)
        # With nothing kept, the stripped is the optimized and is measured once.
        saved = self.cases - self.searched if self.deterministic else self.cases
        return Forecast(
            least=2 * self.searched + self.final - saved,
            expected=round(a_case * self.searched + an_open_case * usual + self.final),
            most=round(_UNLUCKY * (a_case * self.searched + an_open_case * most))
            + self.final
            + again,
        )


def revise(search: Search, work: Workload, budget: BudgetConfig, open_cases: int | None) -> None:
    forecast, usd = work.forecast(open_cases), usd_a_rollout(search)
    search.observer.note(f"The run will take {forecast.describe(usd)}.")
    if warning := forecast.shortfall(budget, usd):
        search.observer.warn(warning)


def spare_rollouts(search: Search, work: Workload, budget: BudgetConfig) -> float:
    """What is left for steps that a run can do without, once the comparison is provided for.

    It counts the rollouts that the search has asked for, and not those in the store, so that a
    resumed run decides as the first did.
    """
    limits = [float("inf") if budget.rollouts is None else budget.rollouts]
    if budget.usd is not None and (usd := usd_a_rollout(search)):
        limits.append(budget.usd / usd)
    return max(0, min(limits) - search.trials.count - _UNLUCKY * work.final)


def usd_a_rollout(search: Search) -> float:
    """As billed for the agent. Once the stripped has run, it counts as most rollouts will."""
    traces = [r.trace for s in search.standings.values() for r in s.original[:1] + s.current[:2]]
    return fmean([sum(search.price.behind(t).usd(x.usage) for x in t.turns) for t in traces] or [0])


def _usd(amount: float) -> str:
    return f"${amount:,.2f}" if amount >= 0.1 else f"${amount:.2g}"
