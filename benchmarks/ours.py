"""Stripback's own loop on any source of rollouts."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from optimizer.config import AgentConfig, Config, SearchConfig
from optimizer.evals.cases import Case
from optimizer.models.prices import Price
from optimizer.review.result import Result, Spent
from optimizer.review.summary import summarize
from optimizer.rollouts.rollout import Draw, Rollout, RolloutSource
from optimizer.search.loop import optimize
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.state import Search
from optimizer.search.trials import Trials
from optimizer.surface.edits import Candidate


@dataclass(frozen=True)
class Run:
    outcome: Outcome
    result: Result
    search_rollouts: int
    """Those before the final comparison."""


class Counting:
    """A source of rollouts, and an observer that notes their count at each stage."""

    def __init__(self, source: RolloutSource) -> None:
        self._source = source
        self.count = 0
        self.at_stage: dict[str, int] = {}

    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        self.count += len(cases)
        return await self._source.rollouts(candidate, cases, draw)

    def stage(self, name: str) -> None:
        self.at_stage.setdefault(name, self.count)

    def note(self, *_: object) -> None: ...

    kept = refused = warn = note


async def search(
    problem: Problem,
    source: RolloutSource,
    price: Price,
    deterministic: bool = False,
    **settings: object,
) -> Run:
    agent = AgentConfig(model="openai:simulated")
    config = Config(agent=agent, search=SearchConfig.model_validate(settings))
    counting = Counting(source)
    trials = Trials(counting, deterministic)
    outcome = Outcome(Search(trials, config.search, price, counting, problem.outline.original))
    await optimize(problem, outcome)
    result = summarize(problem, outcome, config, Spent(rollouts=counting.count, usd=0))
    return Run(outcome, result, counting.at_stage["final comparison"])


def run(problem: Problem, source: RolloutSource, price: Price, **settings: object) -> Run:
    return asyncio.run(search(problem, source, price, False, **settings))
