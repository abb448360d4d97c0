"""Scheduled runs in planted worlds, and money limits against a loopback model's own ledger."""

import asyncio
import json
import os
import random
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from unittest import mock

from benchmarks import ours
from benchmarks.agent import PRICE, SimulatedAgent
from benchmarks.worlds import Shape, World, plant
from optimizer.commands import run as job
from optimizer.config import load_config
from optimizer.progress import Progress
from optimizer.report.markdown_escaping import table
from optimizer.search.problem import Problem
from optimizer.search.saved_state import WarmStart
from tests.support.loopback_model import Drop, LoopbackModel, Raw
from tests.support.projects import KEYS, tool, write_project
from tests.support.wire_apis import Seen

OUTPUT_LIMIT, USD_IN, USD_OUT = 2000, 1e-6, 1e-5
NEEDED = "Give the code in capitals."


@dataclass(frozen=True)
class FollowUp:
    first: int
    """Rollouts before the check, as is `second`."""
    second: int
    right: bool


@dataclass(frozen=True)
class Spending:
    limit: float
    billed: float
    verdict: str
    cut_short: bool


def report(seeds: range) -> None:
    print("Simulated agents.\n")
    rows = []
    for name, stale in [("one of two is no longer needed", True), ("nothing has changed", False)]:
        found = [one for seed in seeds if (one := follow_up(seed, stale))]
        first, second = fmean(f.first for f in found), fmean(f.second for f in found)
        under = sum(3 * f.second < f.first for f in found)
        right = sum(f.right for f in found)
        counts = f"{second:.0f} of {first:.0f} ({second / first:.0%})"
        rows.append([name, str(len(found)), str(right), counts, str(under)])
    print(table(["", "seeds", "exactly right", "rollouts", "under a third"], rows), flush=True)
    spent = [spend(seed) for seed in seeds]
    print(
        f"\n{sum(s.billed > s.limit for s in spent)} of {len(spent)} runs were billed over their "
        f"limit, and the nearest came to {max(s.billed / s.limit for s in spent):.1%}. "
        f"{sum(s.verdict == 'incomplete' for s in spent)} were incomplete, and "
        f"{sum(s.cut_short for s in spent)} ended their search early."
    )


def follow_up(seed: int, stale: bool) -> FollowUp | None:
    """None unless the first run keeps just the two sentences that matter."""
    world = plant("scheduled", seed, Shape(matter=2))
    first = _run(world)
    kept = {edit.text for edit in first.outcome.kept}
    if kept != {text for effect in world.effects for text in effect.texts} or len(kept) != 2:
        return None
    later = replace(world, seed=f"{world.seed} later", effects=world.effects[stale:])
    second = _run(later, WarmStart(first.outcome.saved_state()))
    wanted = {text for effect in later.effects for text in effect.texts}
    obsolete = {edit.text for edit in second.result.refused if edit.ground == "obsolete"}
    right = {edit.text for edit in second.result.kept} == wanted and obsolete == kept - wanted
    return FollowUp(first.search_rollouts, second.search_rollouts, right)


def _run(world: World, start: WarmStart | None = None) -> ours.Run:
    problem = Problem(world.outline, world.cases, world.ideas, start=start)
    return ours.run(problem, SimulatedAgent(world), PRICE)


def spend(seed: int) -> Spending:
    """A whole run at concurrency 32, with a judge and a proposer that are billed too.

    Most replies are short and a few reach the output limit. One in fifty is billed and then lost.
    """
    luck, bills = random.Random(seed), []
    limit = round(10 ** luck.uniform(-1.3, 0.4), 4)

    def brain(seen: Seen) -> Raw | Drop:
        tokens_in = len(json.dumps(seen.body)) // 3
        tokens_out = OUTPUT_LIMIT if luck.random() < 0.1 else luck.randint(5, 100)
        bills.append(tokens_in * USD_IN + tokens_out * USD_OUT)
        if luck.random() < 0.02:
            return Drop()
        knows = NEEDED in seen.told or "hard" not in seen.question
        said = {"agent": "It is 7." if knows else "Unknown.", "judge": "PASS"}.get(
            seen.model, "NONE"
        )
        choice = {"message": {"role": "assistant", "content": said}, "finish_reason": "stop"}
        usage = {"prompt_tokens": tokens_in, "completion_tokens": tokens_out}
        return Raw({"choices": [choice], "usage": usage})

    model = LoopbackModel(brain)
    price = {"input": 1e6 * USD_IN, "output": 1e6 * USD_OUT}
    shared = {"price": price, "max_output_tokens": OUTPUT_LIMIT}
    cases = [
        {"id": n, "question": f"Code {n}{', a hard one' * (n % 4 == 1)}?"}
        | ({"answer": 7} if n % 4 else {"judge": "It names a code."})
        for n in range(32)
    ]
    try:
        with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, KEYS):
            tools = [tool("find", f"Finds a code. {NEEDED} It is fast. Codes are short.")]
            Path(home, "tools.json").write_text(json.dumps(tools))
            config = write_project(
                Path(home),
                cases=cases,
                ideas={"think": "The agent may be guessing."},
                servers={"main": {"tools": "tools.json"}},
                search={"concurrency": 32, "seed": seed, "untested": "strip"},
                budget={"usd": limit},
                **{
                    name: model.table(name=name) | shared for name in ("agent", "judge", "proposer")
                },
            )
            result = asyncio.run(job.run(load_config(config), job.Options(), Progress()))[0].result
    finally:
        model.close()
    return Spending(limit, sum(bills), result.verdict, bool(result.cut_short))
