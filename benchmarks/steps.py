"""Searching on recorded steps, beside searching on whole tasks, in worlds of several turns.

A task is five calls and a reply. What a sentence does to a task, it does to one of those calls.
The log has 200 conversations under the original text, and goes through the real reader and sampler.
"""

import json
import random
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks import ours
from benchmarks.agent import PRICE, SimulatedAgent, texts_of
from benchmarks.scoring import Marks, mark
from benchmarks.worlds import PARAMETERS, World, plant
from optimizer.conversations.sampling import sample_steps
from optimizer.evals.cases import Case
from optimizer.evals.steps.building import cases_of
from optimizer.evals.steps.step_case import StepCase
from optimizer.evaluation.check import PURPOSE
from optimizer.report.markdown_escaping import table
from optimizer.rollouts.rollout import Draw, Rollout
from optimizer.runtime.project import usual_steps
from optimizer.search.problem import Problem
from optimizer.surface.edits import Candidate
from optimizer.trace import Call, Trace, Turn, Usage

CALLS, CONVERSATIONS = 5, 200
BLIND = "steps-agree"
"""The usual world, but two of the four sentences that matter change no replayed step."""
WORLDS = ("usual", BLIND, "flaky", "16-single", "12x0.8", "16-faint")
_SCHEMA_TOKENS, _REPLY_TOKENS, _RESULT_TOKENS = 60, 80, 300
_STEADY_STEP = 0.97  # Any other step differs from its recording this seldom.


class Agent:
    """Runs whole tasks and replays steps, and counts the tokens of each."""

    def __init__(self, world: World, is_blind: bool) -> None:
        self._world, self._tasks = world, SimulatedAgent(world)
        self._by_step = replace(world, effects=world.effects[2:]) if is_blind else world
        luck = random.Random(world.seed)
        self._plans = {name: self._plan(name, luck) for name in world.rates}
        self.tokens = Counter[str]()

    def _plan(self, task: str, luck: random.Random) -> tuple[list[str], int]:
        """Returns the task's tools in order, and the position of the call that may go wrong."""
        tools = luck.choices([*self._world.outline.tools], k=CALLS)
        tools[position := luck.randrange(CALLS)] = self._world.tool_of[task]
        return tools, position

    def write_log(self, path: Path) -> None:
        world, luck = self._world, random.Random(f"log {self._world.seed}")
        texts, words = texts_of(world.outline.original), " ".join(c.question for c in world.cases)
        with path.open("w") as file:
            for case in luck.choices(world.cases, k=CONVERSATIONS):
                asked = f"{case.id} {case.question} {' '.join(luck.sample(words.split(), 12))}"
                messages: list[object] = [{"role": "user", "content": asked}]
                for number, tool in enumerate(self._plans[case.id][0]):
                    given = {name: luck.choice(words.split()) for name in PARAMETERS}
                    function = {"name": tool, "arguments": json.dumps(given)}
                    call = {"id": f"c{number}", "type": "function", "function": function}
                    messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
                    messages.append(
                        {"role": "tool", "tool_call_id": f"c{number}", "content": "rows"}
                    )
                messages.append({"role": "assistant", "content": "Done."})
                reward = float(luck.random() < world.rate(case.id, texts))
                print(json.dumps({"messages": messages, "reward": reward}), file=file)

    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        key, found = f"{self._world.seed} {candidate.id} {draw}", []
        for case in cases:
            luck = random.Random(key + case.id)
            is_step = isinstance(case, StepCase)
            found.append(
                self._step(candidate, case, luck)
                if isinstance(case, StepCase)
                else self._task(candidate, case, luck)
            )
            is_search = is_step or draw.purpose not in (PURPOSE, "stripped")
            used = sum(turn.usage.input + turn.usage.output for turn in found[-1].trace.turns)
            self.tokens[draw.purpose if not is_search else "search"] += used
        return found

    def _task(self, candidate: Candidate, case: Case, luck: random.Random) -> Rollout:
        short, (tools, position) = self._tasks.attempt(candidate, case, luck), self._plans[case.id]
        calls = [Call(tool, dict.fromkeys(PARAMETERS, "right"), "rows") for tool in tools]
        calls[position] = short.trace.calls[0]
        turns = (self._turn(candidate, n, calls[n : n + 1], luck) for n in range(CALLS + 1))
        return replace(short, trace=Trace(tuple(turns), seconds=CALLS + 1.0))

    def _step(self, candidate: Candidate, step: StepCase, luck: random.Random) -> Rollout:
        task, number = step.topic.split()[0], len(step.replay.prefix) - 1
        is_decisive = number == self._plans[task][1]
        rate = self._by_step.rate(task, texts_of(candidate)) if is_decisive else _STEADY_STEP
        passed, calls = luck.random() < rate, step.expected
        if not passed:
            causes = [e.parameter for e in self._world.by_case[task] if is_decisive]
            wrong = {next(filter(None, causes), luck.choice(PARAMETERS)): "wrong"}
            calls = [Call(c.tool, c.arguments | wrong) for c in calls] or [
                Call(self._plans[task][0][0], {})
            ]
        trace = Trace(
            (self._turn(candidate, number, calls, luck),), "decided" if calls else "answered", 1.0
        )
        return Rollout(step.id, trace, float(passed))

    def _turn(
        self, candidate: Candidate, number: int, calls: list[Call], luck: random.Random
    ) -> Turn:
        size = _SCHEMA_TOKENS * len(self._world.outline.tools) + candidate.tokens
        size += number * (_REPLY_TOKENS + _RESULT_TOKENS)
        return Turn(
            "", tuple(calls), Usage(size, round(_REPLY_TOKENS * luck.lognormvariate(0, 0.3)))
        )


@dataclass
class Measured:
    marks: Marks
    search_tokens: int
    all_tokens: int


def measure(name: str, by_step: bool, seed: int) -> Measured:
    world = plant("usual" if name == BLIND else name, seed)
    agent, problem = Agent(world, name == BLIND), Problem(world.outline, world.cases, world.ideas)
    if by_step:
        with tempfile.TemporaryDirectory() as folder:
            agent.write_log(log := Path(folder, "log.jsonl"))
            sample = sample_steps(log, usual_steps(len(world.cases)), seed, world.outline.tools)
        steps = cases_of(sample.steps, world.outline, (), shared=False)
        problem = replace(problem, steps=steps, steps_per_task=sample.steps_per_conversation)
    run = ours.run(problem, agent, PRICE)
    outcome = run.outcome
    marks = mark(world, outcome.ships if outcome.verdict == "improved" else None, run.rollouts)
    # The stripped baseline of the search's own tasks is part of searching. The rest is reporting.
    searched = 0 if by_step else 1 - len(outcome.held_out) / len(world.cases)
    search = agent.tokens["search"] + round(searched * agent.tokens["stripped"])
    return Measured(marks, search, agent.tokens.total())


def report(names: Sequence[str], seeds: range, pool: Executor) -> None:
    fewer = seeds[: -(-len(seeds) // 3)]  # `search` has the losses of searching on tasks.
    print(f"Simulated, from seed {seeds.start}: {len(seeds)} on steps, {len(fewer)} on tasks.\n")
    header = ["world", "search on", "improved", "ships a loss", "points lost", "text kept"]
    print(table([*header, "search, M tokens", "whole run, M tokens"], []), flush=True)
    totals = {False: 0.0, True: 0.0}
    for name in names:
        for by_step in (False, True):
            found = [*pool.map(partial(measure, name, by_step), seeds if by_step else fewer)]
            totals[by_step] += fmean(one.search_tokens for one in found)
            cells = [
                f"{fmean(one.marks.is_changed for one in found):.0%}",
                f"{fmean(one.marks.ships_a_loss for one in found):.0%}",
                f"{100 * fmean(one.marks.loss for one in found):.2f}",
                f"{fmean(one.marks.text for one in found):.0%}",
                f"{fmean(one.search_tokens for one in found) / 1e6:.2f}",
                f"{fmean(one.all_tokens for one in found) / 1e6:.1f}",
            ]
            print(f"| {' | '.join([name, 'steps' if by_step else 'tasks', *cells])} |", flush=True)
    print(f"\nIn all, steps take {totals[True] / totals[False]:.0%} of the search's tokens.")
