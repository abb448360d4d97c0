"""Stripback and GEPA on the local model, on cases of the Berkeley Function Calling Leaderboard.

As on the leaderboard, each case shows the agent only its own functions.
"""

import asyncio
import json
import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks import ours
from benchmarks.peers import Proposals, with_gepa
from optimizer.cli.progress import TerminalProgress
from optimizer.config import load_config
from optimizer.evals.cases import Case
from optimizer.ideas.idea import FrontMatter, Idea
from optimizer.jobs.evalset import read_eval
from optimizer.jobs.project import open_project
from optimizer.jobs.rig import open_rig
from optimizer.review.markup import table
from optimizer.rollouts.rollout import Draw, Rollout, RolloutSource
from optimizer.rollouts.store import STORE_NAME, Store
from optimizer.stats.intervals import wilson
from optimizer.search.outcome import Problem
from optimizer.evaluation.trials import Trials
from optimizer.surface.edits import Candidate
from optimizer.trace import Call
from tests.projects import write_project

CASES, HOLDOUT = 24, 0.42
AGENT = {"model": "local:", "deterministic": True, "max_turns": 1, "max_output_tokens": 96}
# No two cases share a function, so only such general text can carry over to a held-out case.
IDEAS = {
    "one-call": "Always answer with exactly one tool call.",
    "all-values": "Pass every value that the user gives, optional parameters too.",
    "no-guesses": "Leave out parameters that the user does not mention.",
    "plain-values": "Copy names as the user wrote them, and give numbers without units.",
}
_JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array", "any": "string"}


def report(data: Path, out: Path) -> None:
    tools, cases = _subset(data)
    out.mkdir(parents=True, exist_ok=True)
    (out / "tools.json").write_text(json.dumps(tools))
    servers = {"main": {"tools": "tools.json"}}
    config = write_project(out, cases, servers=servers, agent=AGENT, search={"concurrency": 1})
    print("The local model, at temperature 0.\n")
    header = ["", "rollouts", "search cases", "held-out cases (95% interval)", "instruction tokens"]
    print(table(header, asyncio.run(_compare(config))))


async def _compare(path: Path) -> list[list[str]]:
    config = load_config(path)
    eval_, progress = read_eval(config), TerminalProgress()
    ideas = [Idea(name, FrontMatter(instruction=text)) for name, text in IDEAS.items()]
    with closing(Store(path.with_name(STORE_NAME))) as store:
        async with (
            open_project(config) as project,
            open_rig(project, eval_, store, progress) as rig,
        ):
            source = _OwnFunctions(rig.runner, set(project.outline.tools))
            problem = Problem(project.outline, eval_.cases, ideas, trials=1, holdout=HOLDOUT)
            run = await ours.search(problem, source, rig.price, True, untested="strip")
            search, held_out = run.outcome.search, run.outcome.held_out
            searched = [case for case in eval_.cases if case not in held_out]
            trials, budget = Trials(source, deterministic=True), run.search_rollouts
            seen = replace(problem, cases=searched)
            proposals = await Proposals.of(seen, trials, rig.price, untested="strip")
            theirs, spent = await with_gepa(searched, source, proposals, budget, True)
            rows = []
            for name, candidate, rollouts in [
                ("original", search.original, ""),
                ("stripped", search.stripped, ""),
                ("Stripback", run.outcome.before_repair[0], budget),
                ("GEPA", theirs, spent),
            ]:
                own, other = [
                    await trials.run(candidate, side, "") for side in (searched, held_out)
                ]
                low, high = wilson(fmean(r.score for r in other), len(other))
                scores = [_passes(own), f"{_passes(other)} ({low:.0%} to {high:.0%})"]
                rows.append([name, str(rollouts), *scores, f"{candidate.tokens:,}"])
            progress.note(f"Stripback's verdict: {run.result.verdict}, {run.result.spent}.")
            return rows


def _passes(rollouts: Sequence[Rollout]) -> str:
    return f"{sum(rollout.passed for rollout in rollouts)} of {len(rollouts)}"


class _OwnFunctions:
    """Candidates that tell a case the same share one stored rollout. Each is still counted."""

    def __init__(self, runner: RolloutSource, tools: set[str]) -> None:
        self._runner, self._tools = runner, tools
        self._one_at_a_time = asyncio.Lock()

    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        async with self._one_at_a_time:
            return [await self._rollout(candidate, case, draw) for case in cases]

    async def _rollout(self, candidate: Candidate, case: Case, draw: Draw) -> Rollout:
        shown = {None, *case.functions}
        edits = (e for e in candidate.edits if any(place.tool in shown for place in e.places))
        own = Candidate(frozenset(edits), candidate.described, frozenset(self._tools - shown))
        [rollout] = await self._runner.rollouts(own, [case], draw)
        right = any(_fits(call, case.calls[0].tool, case.accepted) for call in rollout.trace.calls)
        return replace(rollout, score=float(right and len(rollout.trace.calls) == 1))


def _fits(call: Call, tool: str, accepted: dict[str, list[Any]]) -> bool:
    """An accepted value of "" means that the argument may be left out."""
    return call.tool == tool and all(
        _loosely(call.arguments.get(name, "")) in map(_loosely, accepted.get(name, ()))
        for name in {*accepted, *call.arguments}
    )


def _loosely(value: Any) -> Any:
    if isinstance(value, list):
        return list(map(_loosely, value))
    return re.sub(r"[\s,./_*^-]", "", value).lower() if isinstance(value, str) else value


def _subset(data: Path) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
    """The cases with the shortest function lists, which a small model on two cores can read."""
    entries, answers = (
        list(map(json.loads, (data / f"bfcl_multiple{part}.jsonl").read_text().splitlines()))
        for part in ("", "_answers")
    )
    key = {answer["id"]: answer["ground_truth"][0] for answer in answers}
    tools: dict[str, dict[str, Any]] = {}
    cases: list[dict[str, Any]] = []
    for entry in sorted(entries, key=lambda entry: len(json.dumps(entry["function"]))):
        [(tool, accepted)] = key[entry["id"]].items()
        functions = {function["name"]: function for function in entry["function"]}
        nested = "{" in json.dumps(list(accepted.values()))
        if len(cases) < CASES and not nested and tools.keys().isdisjoint(functions):
            tools |= functions
            case = {"id": entry["id"], "question": entry["question"][0][0]["content"]}
            cases.append(
                case | {"calls": [{"tool": tool}], "functions": [*functions], "accepted": accepted}
            )
    listed = [
        {"name": name, "description": f["description"], "inputSchema": _schema(f["parameters"])}
        for name, f in tools.items()
    ]
    return listed, cases


def _schema(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        key: _JSON_TYPES.get(inner, inner)
        if key == "type" and isinstance(inner, str)
        else _schema(inner)
        for key, inner in value.items()
    }
