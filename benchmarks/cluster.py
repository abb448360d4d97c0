"""Throughput on a real Dask cluster, with a simulated agent behind a loopback model."""

import tempfile
import time
from contextlib import nullcontext
from pathlib import Path

import psutil

from optimizer.report.markdown_escaping import table
from tests.support import shop
from tests.support.dask_cluster import dask_cluster
from tests.support.loopback_model import LoopbackModel, Say
from tests.support.projects import COMMAND, json_of, stripback
from tests.support.wire_apis import Seen

SLOTS, LATENCY, TRIALS = 16, 0.5, 24  # Rollouts at a time on each worker; seconds a request.


def report() -> None:
    print("A simulated agent behind a loopback model server.\n")
    settings = [(0, None), (1, None), (2, None), (2, 1000)]
    header = ["workers", "budget.usd", "rollouts a second", "of the ideal"]
    header += ["coordinator's CPU a rollout", "scheduler's CPU a rollout"]
    print(table(header, [_measure(*one) for one in settings]))


def _measure(workers: int, usd: float | None) -> list[str]:
    """Over the middle half of an `eval`, so without the start and the end."""
    total, marks = 2 * TRIALS * len(shop.CASES), []

    def cpu(word: str) -> float:
        ours = (p for p in psutil.Process().children() if word in p.cmdline())
        return sum(sum(process.cpu_times()[:2]) for process in ours)

    def brain(seen: Seen) -> Say:
        if next(counter) in (total // 4, 3 * total // 4):
            marks.append((time.perf_counter(), cpu("eval"), cpu("scheduler")))
        time.sleep(LATENCY)
        return shop.agent(seen)

    counter, model = iter(range(10 * total)), LoopbackModel(brain)
    with tempfile.TemporaryDirectory() as temporary:
        home, slots = Path(temporary), SLOTS * max(1, workers)
        with dask_cluster(home, workers, SLOTS) if workers else nullcontext((None, ())) as (at, _):
            search = {"concurrency": slots} | ({"scheduler": at} if at else {})
            budget = {"usd": usd} if usd else {}
            shop.write_shop(home, model, search=search, eval={"trials": TRIALS}, budget=budget)
            json_of(stripback("eval", "--json", cwd=home, command=COMMAND))
    model.close()
    seconds, coordinator, scheduler = ((b - a) / (total / 4) for a, b in zip(*marks, strict=True))
    return [
        str(workers or "none"),
        "set" if usd else "",
        f"{1 / seconds:.1f}",
        f"{2 * LATENCY / slots / seconds:.0%}",
        f"{1000 * coordinator:.1f} ms",
        f"{1000 * scheduler:.1f} ms" if workers else "",
    ]
