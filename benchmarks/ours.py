"""Stripback's own loop on any source of rollouts."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from optimizer.config import AgentConfig, Config, SearchConfig
from optimizer.evals.cases import Case
from optimizer.evaluation.check import max_rounds
from optimizer.evaluation.trials import Trials
from optimizer.evaluation.verdict import Rules
from optimizer.models.prices import Price
from optimizer.progress import Progress
from optimizer.rollouts.rollout import Draw, Rollout, RolloutSource, Spent
from optimizer.runs.build_result import result_of
from optimizer.runs.result import Result
from optimizer.search.optimization import optimize
from optimizer.search.outcome import Outcome
from optimizer.search.problem import Problem
from optimizer.surface.edits import Candidate


@dataclass(frozen=True, repr=False)  # asyncio spells out what a task returns.
class Run:
    problem: Problem
    outcome: Outcome
    rollouts: int
    search_rollouts: int
    """All but those of the checks, and of the stripped's figure after them."""

    @cached_property
    def result(self) -> Result:
        config = Config(agent=AgentConfig(model="openai:simulated"), search=self.problem.config)
        return result_of(self.outcome, config, Spent(rollouts=self.rollouts, usd=0))


class Counting(Progress):
    """A source of rollouts, that uses the stages to tell the checks' rollouts from the search's."""

    def __init__(self, source: RolloutSource) -> None:
        self._source, self._is_checking = source, False
        self.count = self.searching = 0

    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        self.count += len(cases)
        self.searching += 0 if self._is_checking else len(cases)
        return await self._source.rollouts(candidate, cases, draw)

    def stage(self, name: str) -> None:
        self._is_checking = name.startswith("checking")


def rules_for(
    config: SearchConfig, price: Price, cases: int, deterministic: bool, trials: int = 3
) -> Rules:
    return Rules(
        config.margin,
        config.rate,
        price,
        deterministic=deterministic,
        min_rounds=max(2, trials),
        max_rounds=max_rounds(cases, trials),
    )


async def search(
    problem: Problem,
    source: RolloutSource,
    price: Price,
    deterministic: bool = False,
    trials: int = 3,
    **settings: object,
) -> Run:
    config, counting = SearchConfig.model_validate(settings), Counting(source)
    rules = rules_for(config, price, len(problem.cases), deterministic, trials)
    problem = replace(problem, config=config, rules=rules)
    outcome = await optimize(problem, Trials(counting, deterministic), counting)
    return Run(problem, outcome, counting.count, counting.searching)


def run(
    problem: Problem,
    source: RolloutSource,
    price: Price,
    deterministic: bool = False,
    **settings: object,
) -> Run:
    return asyncio.run(search(problem, source, price, deterministic, **settings))
