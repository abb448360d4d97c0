"""Enforces a command's limits in rollouts and time, and the reserve for a run's check."""

import time
from dataclasses import dataclass

from optimizer.config import BudgetConfig
from optimizer.errors import Incomplete
from optimizer.models.spending_meter import Meter
from optimizer.rollouts.rollout import OutOfRollouts, Reserve, SearchBudgetUsed
from optimizer.rollouts.store import Store


@dataclass(frozen=True)
class _Limit:
    key: str
    size: float | None
    used: float
    per_rollout: float


class Budget:
    def __init__(self, budget: BudgetConfig, meter: Meter, store: Store) -> None:
        self._budget, self._meter, self._store = budget, meter, store
        self._started = self.ended = store.spent().rollouts
        """Rollouts, over all attempts at this run."""
        self._start_time: float = time.monotonic() - store.fact("seconds", 0.0)
        self._reserve: Reserve | None = None

    def set_reserve(self, reserve: Reserve | None) -> None:
        self._reserve = reserve

    def check(self) -> None:
        """Raises when nothing new may start. The meter enforces budget.usd for each request."""
        budget = self._budget
        for limit in self._limits() if self._reserve else ():
            if self._is_down_to_the_reserve(limit):
                raise SearchBudgetUsed(f"budget.{limit.key}")
        if budget.minutes is not None and self._minutes >= budget.minutes:
            raise Incomplete(
                f"The budget of {budget.minutes:g} minutes is used up. Raise budget.minutes."
            )

    def start(self) -> None:
        self.check()
        if (limit := self._budget.rollouts) is not None and self._started >= limit:
            raise OutOfRollouts(f"All {limit} rollouts allowed are used. Raise budget.rollouts.")
        self._started += 1

    def end(self) -> None:
        self.ended += 1
        if self._budget.minutes is not None:
            self.save_elapsed_time()

    def save_elapsed_time(self) -> None:
        self._store.record("seconds", 60 * self._minutes)

    @property
    def _minutes(self) -> float:
        return (time.monotonic() - self._start_time) / 60

    def _limits(self) -> list[_Limit]:
        assert self._reserve
        budget, meter, ended = self._budget, self._meter, max(1, self.ended)
        # What was spent includes the judge and the proposer, but few rollouts of the original.
        usd = max(meter.used / ended, self._reserve.usd_a_rollout)
        # The last request, too, needs room for the most that it could cost.
        room = None if budget.usd is None else budget.usd - meter.largest
        return [
            _Limit("rollouts", budget.rollouts, self.ended, 1),
            _Limit("usd", room, meter.used, usd),
            _Limit("minutes", budget.minutes, self._minutes, self._minutes / ended),
        ]

    def _is_down_to_the_reserve(self, limit: _Limit) -> bool:
        """If the budget could never pay for a check, the search may use it all, and resume."""
        assert self._reserve
        held, in_flight = self._reserve.rollouts, self._started - self.ended
        needed = (self._reserve.before + held) * limit.per_rollout
        if limit.size is None or limit.size < needed:
            return False
        spare = min(self._reserve.spare * limit.per_rollout, (limit.size - needed) / 4)
        return limit.used + (in_flight + 1 + held) * limit.per_rollout + spare > limit.size
