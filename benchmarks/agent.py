"""The simulated agent of a planted world. It is the only thing between a search and the truth."""

import random
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from statistics import fmean

from benchmarks.worlds import PARAMETERS, World
from optimizer.config import PriceConfig
from optimizer.evals.cases import Case
from optimizer.models.prices import Price
from optimizer.rollouts.rollout import Draw, Rollout
from optimizer.surface.edits import Candidate
from optimizer.trace import Call, Trace, Turn, Usage

PRICE = Price(PriceConfig(input=1.25, output=10, cache_read=0.125))
_SCHEMA_TOKENS, _REPLY_TOKENS, _RESULT_TOKENS = 60, 80, 300
_WANDERS = 0.2  # The chance of one more turn, for no reason.
_GRADING = 8  # A graded score of 0.55 then has a standard deviation of 0.17.
_SHOWS_ITS_CAUSE = 0.7  # Other failures look like any failure.


def texts_of(candidate: Candidate) -> frozenset[str]:
    return frozenset(edit.text for edit in candidate.edits)


class SimulatedAgent:
    def __init__(self, world: World) -> None:
        self._world = world
        self._read = lru_cache(64)(lambda candidate: (texts_of(candidate), candidate.tokens))
        self.purposes: Counter[str] = Counter()

    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        self.purposes[draw.purpose] += len(cases)
        return self._attempts(candidate, cases, draw)

    def exact_score(self, candidate: Candidate) -> float:
        """Of a deterministic agent, flips included."""
        return fmean(r.score for r in self._attempts(candidate, self._world.cases, Draw("once")))

    def _attempts(self, candidate: Candidate, cases: Sequence[Case], draw: Draw) -> list[Rollout]:
        key = f"{self._world.seed} {candidate.id} {draw}"
        return [self.attempt(candidate, case, random.Random(key + case.id)) for case in cases]

    def attempt(self, candidate: Candidate, case: Case, luck: random.Random) -> Rollout:
        world, (texts, tokens) = self._world, self._read(candidate)
        score = self._score(world.rate(case.id, texts), candidate, luck)
        passed = score >= 0.75
        tool, arguments = world.tool_of[case.id], dict.fromkeys(PARAMETERS, "right")
        if not passed:
            causes = [
                e for e in world.by_case[case.id] if not e.is_met(texts) and e.rate_without < 1
            ]
            telling = causes and luck.random() < _SHOWS_ITS_CAUSE
            wrong = causes[0].parameter if telling else luck.choice([None, *PARAMETERS])
            if case.calls and not (telling and wrong):
                tool = luck.choice([other for other in world.outline.tools if other != tool])
            elif wrong:
                arguments[wrong] = "wrong"
        call = Call(tool, arguments, "rows")
        size, turns = _SCHEMA_TOKENS * len(world.outline.tools) + tokens, []
        count = 2 * world.turns(case.id, texts) + (luck.random() < _WANDERS)
        for number in range(1, count + 1):
            output = round(_REPLY_TOKENS * luck.lognormvariate(0, 0.3))
            turns.append(Turn("", (call,) * (number < count), Usage(size, output)))
            size += output + round(_RESULT_TOKENS * luck.lognormvariate(0, 0.3))
        return Rollout(case.id, Trace(tuple(turns), seconds=float(count)), score)

    def _score(self, rate: float, candidate: Candidate, luck: random.Random) -> float:
        shape = self._world.shape
        if shape.graded:
            return luck.betavariate(_GRADING * rate, _GRADING * (1 - rate))
        if shape.flips:
            is_edited = candidate != self._world.outline.original
            share = shape.flips * (is_edited if shape.is_tuned else 0.5)
            return float((rate > 0.5) != (luck.random() < share))
        return float(luck.random() < rate)
