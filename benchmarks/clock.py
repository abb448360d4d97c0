"""How well a run fills its slots, on a clock that jumps ahead whenever all of them wait."""

import asyncio
import selectors
from collections.abc import Sequence

from benchmarks import ours
from benchmarks.agent import PRICE, SimulatedAgent
from benchmarks.worlds import World
from optimizer.evals.cases import Case
from optimizer.rollouts.rollout import Draw, Rollout
from optimizer.search.problem import Problem
from optimizer.surface.edits import Candidate


class _Clock(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout: float | None = None) -> list:
        self.now += timeout or 0
        return super().select(0)


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self) -> None:
        self.clock = _Clock()
        super().__init__(self.clock)

    def time(self) -> float:
        return self.clock.now


class _Slow:
    """Each rollout holds a slot for one tick."""

    def __init__(self, world: World, concurrency: int) -> None:
        self._agent, self._slots = SimulatedAgent(world), asyncio.Semaphore(concurrency)

    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        await asyncio.gather(*(self._wait() for _ in cases))
        return await self._agent.rollouts(candidate, cases, draw)

    async def _wait(self) -> None:
        async with self._slots:
            await asyncio.sleep(1)


def ticks(world: World, concurrency: int) -> tuple[float, float]:
    """Those that a run would take with every slot always full, and those that it takes."""
    problem = Problem(world.outline, world.cases, world.ideas)
    with asyncio.Runner(loop_factory=_Loop) as runner:
        run = runner.run(ours.search(problem, _Slow(world, concurrency), PRICE))
        return run.rollouts / concurrency, runner.get_loop().time()
