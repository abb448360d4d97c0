"""Real rollouts: from the store where they were paid for, else from the agent."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from optimizer.agents.protocol import Agent, Briefing
from optimizer.config import Config
from optimizer.errors import Incomplete, Outage, ScorerError
from optimizer.evals.cases import Case
from optimizer.evals.scoring import Scorers
from optimizer.files import digest
from optimizer.rollouts.mix import Mix
from optimizer.rollouts.rollout import Draw, Rollout
from optimizer.rollouts.store import Store
from optimizer.rollouts.tasks import side_by_side
from optimizer.servers.toolbox import Toolbox
from optimizer.surface.edits import Candidate, Edit
from optimizer.trace import Trace

ATTEMPTS = 2  # On top of the SDKs' own retries. The second also finds a restarted server.
# So many errors among the latest rollouts are an outage, and going on would only waste the budget.
OUTAGE_ERRORS, OUTAGE_WINDOW = 8, 16


@dataclass(frozen=True)
class Entrant:
    agent: Agent
    fingerprint: str
    """Stands for all that decides a rollout but its candidate, case and draw."""


class Runner:
    def __init__(
        self,
        config: Config,
        entrants: Mapping[str, Entrant],
        brief: Callable[[Candidate], Briefing],
        toolbox: Toolbox,
        scorers: Scorers,
        store: Store,
        on_rollout: Callable[[], None],
    ) -> None:
        """`entrants` are by the agents' names."""
        self._entrants, self._mix = entrants, Mix.of(config)
        self._brief = lru_cache(maxsize=2 * config.search.concurrency)(brief)
        self._toolbox = toolbox
        self._scorers = scorers
        self._store = store
        self._on_rollout = on_rollout
        self._limit = config.budget.rollouts
        self._slots = asyncio.Semaphore(config.search.concurrency)
        self._latest: deque[bool] = deque(maxlen=OUTAGE_WINDOW)
        self._stopped: Incomplete | None = None
        self._started = self.count = store.spent()[0]
        self.errors: Counter[str] = Counter()
        self.blocked: Counter[str] = Counter()
        self._shown: dict[str, dict[Edit, bool]] = {name: {} for name in entrants}

    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        return await side_by_side(self._rollout(candidate, case, draw) for case in cases)

    def never_shown(self) -> dict[str, list[Edit]]:
        """By agent, the text that its harness kept from the model in every rollout."""
        return {
            name: [edit for edit, shown in edits.items() if not shown]
            for name, edits in self._shown.items()
        }

    async def _rollout(self, candidate: Candidate, case: Case, draw: Draw) -> Rollout:
        name = self._mix.agent(case.id) or next(iter(self._entrants))
        fingerprint = self._entrants[name].fingerprint
        key = digest([fingerprint, candidate.id, case.key, draw.purpose, draw.test, draw.index])
        if (rollout := self._store.rollout(key)) is None:
            async with self._slots:
                try:
                    self._admit()
                    rollout = await self._attempt(self._entrants[name].agent, candidate, case)
                except Incomplete as stop:
                    self._stopped = self._stopped or stop
                    raise
                self._store.add_rollout(key, candidate, draw, rollout)
                self._count(rollout)
        self.blocked.update(call.tool for call in rollout.trace.calls if call.blocked)
        if rollout.trace.unseen is not None:
            shown, unseen = self._shown[name], set(rollout.trace.unseen)
            shown |= {e: shown.get(e, False) or e.id not in unseen for e in candidate.edits}
        return rollout

    def _admit(self) -> None:
        if self._stopped:
            raise Incomplete(*self._stopped.args)
        if self._limit is not None and self._started >= self._limit:
            raise Incomplete(
                f"The budget of {self._limit} rollouts is used up. Raise budget.rollouts."
            )
        self._started += 1

    async def _attempt(self, agent: Agent, candidate: Candidate, case: Case) -> Rollout:
        trace, error, written = Trace(), "", self._mix.as_written(case)
        for _ in range(ATTEMPTS):
            try:
                # Scoring is inside, since a user's scorer may look at what the agent wrote.
                async with self._toolbox.fresh():
                    trace = await agent.attempt(self._brief(candidate), written)
                    trace = replace(trace, agent=self._mix.agent(case.id))
                    return Rollout(case.id, trace, await self._scorers.score(written, trace))
            except Outage as outage:
                error = str(outage)
            except ScorerError as failure:
                return Rollout(case.id, trace, error=str(failure))
        return Rollout(case.id, trace, error=error)

    def _count(self, rollout: Rollout) -> None:
        self.count += 1
        self._latest.append(rollout.error is not None)
        if rollout.error:
            self.errors[rollout.error] += 1
            if sum(self._latest) >= OUTAGE_ERRORS:
                self._stopped = Incomplete(
                    f"Too many rollouts ended in errors. The last: {rollout.error}."
                )
        self._on_rollout()
