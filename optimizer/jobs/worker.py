"""A Dask worker's part in a run. It keeps its servers and its agents open between rollouts."""

import asyncio
import logging
from contextlib import AsyncExitStack, suppress
from pathlib import Path

from distributed import get_worker

from optimizer.config import load_config
from optimizer.errors import Incomplete, InputError
from optimizer.evals.cases import Case
from optimizer.jobs.cast import Cast, open_cast
from optimizer.jobs.evalset import read_eval
from optimizer.jobs.project import Project, open_project
from optimizer.rollouts.cluster import Job, Played, RemoteMeter, connect
from optimizer.rollouts.rollout import Rollout
from optimizer.shaping.kinds import actions_of
from optimizer.surface.edits import Candidate

IDLE_SECONDS = 1800  # A coordinator that was killed never says that its run is over.

_stations: dict[tuple[str, str], "_Station"] = {}
"""By job and worker, since one process may hold several workers."""


async def play(job: Job, agent: str, candidate: Candidate, case: Case) -> Played:
    worker = get_worker()
    if (key := (job.id, worker.address)) not in _stations:
        _stations[key] = _Station(job, worker.address, worker.scheduler.address)
    station = _stations[key]
    outcome: Rollout | Exception
    try:
        outcome = await station.play(agent, candidate, case)
    except InputError as error:
        outcome = InputError(f"on the worker {worker.address}: {error}")
    except Incomplete as stop:
        outcome = stop
    return Played(outcome, worker.address, station.meter.take_bills() if station.meter else ())


async def leave(job_id: str) -> None:
    await asyncio.gather(*(one.close() for key, one in _stations.items() if key[0] == job_id))


class _Station:
    def __init__(self, job: Job, worker: str, scheduler: str) -> None:
        self._job, self._worker = job, worker
        self.meter: RemoteMeter | None = None
        self._ready: asyncio.Future[tuple[Project, Cast]] = asyncio.Future()
        self._used, self._starting = asyncio.Event(), asyncio.Lock()
        self._playing: set[asyncio.Task[Rollout]] = set()
        self._holder = asyncio.create_task(self._hold(scheduler))

    async def play(self, agent: str, candidate: Candidate, case: Case) -> Rollout:
        project, cast = await asyncio.shield(self._ready)
        async with self._starting:
            await project.toolbox.start_others(actions_of(candidate.edits))
        self._playing.add(playing := asyncio.create_task(cast.player.play(agent, candidate, case)))
        try:
            await asyncio.wait([playing])
        finally:
            self._playing.remove(playing)
            self._used.set()
        if playing.cancelled():
            raise Incomplete("The run has ended.")
        return playing.result()

    async def close(self) -> None:
        self._holder.cancel()
        await asyncio.gather(self._holder, return_exceptions=True)

    async def _hold(self, scheduler: str) -> None:
        """One task opens and closes everything, as the SDKs demand."""
        try:
            async with AsyncExitStack() as stack:
                self._ready.set_result(await self._open(scheduler, stack))
                stack.callback(lambda: [playing.cancel() for playing in self._playing])
                with suppress(TimeoutError):
                    while True:
                        await asyncio.wait_for(self._used.wait(), IDLE_SECONDS)
                        self._used.clear()
        except Exception as error:
            if not self._ready.done():
                self._ready.set_exception(error)
        finally:
            if not self._ready.done():
                self._ready.set_exception(Incomplete("The run has ended."))
            del _stations[self._job.id, self._worker]

    async def _open(self, scheduler: str, stack: AsyncExitStack) -> tuple[Project, Cast]:
        config = load_config(Path(self._job.config)).only_agent(self._job.agent)
        client = await connect(scheduler)
        stack.push_async_callback(client.close)
        self.meter = RemoteMeter(self._job, self._worker, client)
        project = await stack.enter_async_context(open_project(config))
        say = logging.getLogger("stripback").info
        cast = await stack.enter_async_context(
            open_cast(project, read_eval(config), self.meter, say)
        )
        if cast.portable != self._job.portable:
            raise InputError(
                f"{config.path}: the tools, the agent or the scorers are not those of the "
                "coordinator. Give both the same files and versions."
            )
        return project, cast
