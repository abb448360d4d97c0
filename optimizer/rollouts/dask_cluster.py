"""Rollouts on a Dask cluster. The meter and the store stay with the coordinator.

Under a limit in money, a worker asks over a queue before each request. What its requests cost
travels with its next question or result.
"""

import asyncio
import logging
import time
import uuid
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from distributed import Client, KilledWorker, Queue

from optimizer.config import Config
from optimizer.errors import Incomplete, one_line
from optimizer.evals.cases import Case
from optimizer.models.spending_meter import Meter
from optimizer.rollouts.rollout import Rollout
from optimizer.surface.edits import Candidate
from optimizer.trace import Trace

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 600  # Time for a cluster that scales on demand to start one.
_POLL_SECONDS = 1.0

Bill = tuple[float, float | None]
"""What was reserved, and what was billed."""

# Dask logs a traceback for each fault that it also raises, and we report those ourselves.
logging.getLogger("distributed.client").setLevel(logging.CRITICAL)


@dataclass(frozen=True)
class Job:
    """What a worker needs to join a run. It reads the config itself, so no secret travels."""

    id: str
    config: str
    agent: str | None
    portable: str
    limit: float | None


@dataclass(frozen=True)
class Executed:
    outcome: Rollout | Exception
    worker: str
    bills: Sequence[Bill] = ()


Execute = Callable[[Job, str, Candidate, Case], Awaitable[Executed]]
Leave = Callable[[str], Awaitable[None]]


class RemoteMeter(Meter):
    """A worker's proxy for the coordinator's meter."""

    def __init__(self, job: Job, worker: str, client: Any) -> None:
        super().__init__(job.limit, 0.0, lambda *_: None)
        self._job, self._worker, self._client = job, worker, client
        self._bills: list[Bill] = []

    async def reserve(self, usd: float) -> None:
        if self.limit is None:
            return
        questions = await Queue(self._job.id, self._client)
        answer = await Queue(uuid.uuid4().hex, self._client)
        try:
            await questions.put([self._worker, answer.name, usd, self.take_bills()])
            if refusal := await answer.get():
                raise Incomplete(refusal)
        finally:
            answer.close()
            questions.close()

    def settle(self, reserved: float, billed: float | None) -> None:
        self._bills.append((reserved, billed))

    def take_bills(self) -> list[Bill]:
        bills, self._bills = self._bills, []
        return bills


class DaskExecutor:
    def __init__(self, client: Any, job: Job, execute: Execute, meter: Meter, serial: bool) -> None:
        self._client, self._job, self._execute, self._meter = client, job, execute, meter
        self._turn = asyncio.Lock() if serial else AsyncExitStack()
        self._reserved: dict[str, list[float]] = defaultdict(list)
        """By worker."""
        self._lost: asyncio.Future[Incomplete] = asyncio.get_running_loop().create_future()

    async def execute(self, agent: str, candidate: Candidate, case: Case) -> Rollout:
        async with self._turn:
            executed = asyncio.ensure_future(self._submit(agent, candidate, case))
            either: list[asyncio.Future[Any]] = [executed, self._lost]
            try:
                await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
                if not executed.done():
                    raise self._lost.result()
                return executed.result()
            finally:
                executed.cancel()

    async def serve(self, warn: Callable[[str], None]) -> None:
        """Answers the workers' requests to spend, until it is cancelled or the cluster is lost."""
        try:
            async with asyncio.TaskGroup() as group:
                group.create_task(self._watch_workers(warn))
                questions = await Queue(self._job.id, self._client)
                while True:
                    for question in await questions.get(batch=True) or [await questions.get()]:
                        group.create_task(self._answer(*question))
        except Exception as error:
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            self._lost.set_result(error if isinstance(error, Incomplete) else _lost(error))

    async def _submit(self, agent: str, candidate: Candidate, case: Case) -> Rollout:
        key = f"rollout-{uuid.uuid4().hex}"
        try:
            # Dask gives the task of a worker that died to another one.
            future = self._client.submit(self._execute, self._job, agent, candidate, case, key=key)
            executed: Executed = await future
        except KilledWorker:
            return Rollout(case.id, Trace(), error="each worker that took this rollout died")
        except Exception as error:
            raise _lost(error) from None
        self._settle(executed.worker, executed.bills)
        if isinstance(executed.outcome, Exception):
            raise executed.outcome
        return executed.outcome

    async def _answer(self, worker: str, queue: str, usd: float, bills: Sequence[Bill]) -> None:
        self._settle(worker, bills)
        refusal = ""
        try:
            await self._meter.reserve(usd)
            self._reserved[worker].append(usd)
        except Incomplete as stop:
            refusal = str(stop)
        answer = await Queue(queue, self._client)
        await answer.put(refusal)
        answer.close()

    def _settle(self, worker: str, bills: Sequence[Bill]) -> None:
        for reserved, billed in bills:
            if reserved in self._reserved[worker]:
                self._reserved[worker].remove(reserved)
            elif self._meter.limit is not None:
                continue  # It was written off, at the most that it could cost.
            self._meter.settle(reserved, billed)

    async def _watch_workers(self, warn: Callable[[str], None]) -> None:
        last_seen, warned = time.monotonic(), False
        while True:
            known = list(self._reserved)
            workers = await asyncio.wait_for(self._client.nthreads(), 6 * CONNECT_SECONDS)
            for gone in (worker for worker in known if worker not in workers):
                self._settle(gone, [(usd, None) for usd in self._reserved[gone]])
            if workers:
                last_seen, warned = time.monotonic(), False
            elif time.monotonic() - last_seen > NO_WORKER_SECONDS:
                raise Incomplete("The cluster has no worker. Start one with `dask worker`.")
            elif not warned:
                warn(f"The cluster has no worker. Waiting up to {NO_WORKER_SECONDS // 60} minutes.")
                warned = True
            await asyncio.sleep(_POLL_SECONDS)


@asynccontextmanager
async def open_cluster(
    config: Config,
    portable: str,
    tasks: tuple[Execute, Leave],
    meter: Meter,
    warn: Callable[[str], None],
) -> AsyncIterator[DaskExecutor]:
    written = config.search.scheduler or ""
    address = config.expand(written, "search.scheduler")
    try:
        client = await connect(address)
    except (OSError, ValueError) as error:
        problem = f"no Dask scheduler answers at {written} ({one_line(error, 100)})"
        raise config.error("search.scheduler", f"{problem}. Start it, or remove the key.") from None
    agent = next(iter(config.agents)) if len(config.agents) == 1 else None
    job = Job(uuid.uuid4().hex, str(config.path.resolve()), agent, portable, meter.limit)
    # Workers may share the data that a reset restores.
    serial = any(server.reset for server in config.servers.values())
    executor = DaskExecutor(client, job, tasks[0], meter, serial)
    serving = asyncio.create_task(executor.serve(warn))
    try:
        yield executor
    finally:
        serving.cancel()
        await asyncio.gather(serving, return_exceptions=True)
        with suppress(Exception):  # A worker that is not told leaves when it has been idle.
            await asyncio.wait_for(client.run(tasks[1], job.id, on_error="ignore"), CONNECT_SECONDS)
        await client.close()


async def connect(address: str) -> Any:
    return await Client(address, asynchronous=True, timeout=CONNECT_SECONDS, set_as_default=False)


def _lost(error: Exception) -> Incomplete:
    return Incomplete(
        f"The cluster failed ({one_line(error, 150)}). "
        "Check that it is up, and that each worker has this version of Stripback."
    )
