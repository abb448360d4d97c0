"""A case's score: the lowest that any of its scorers gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from optimizer.evals.cases import Case
from optimizer.evals.scorers.answer import states
from optimizer.evals.scorers.expected_calls import attempted, transgressed
from optimizer.evals.scorers.model_judge import Judge
from optimizer.evals.scorers.python_function import FunctionScorer
from optimizer.trace import Trace

PASS_MARK = 0.5


@dataclass(frozen=True)
class Scorers:
    judge: Judge | None = None
    functions: Mapping[str, FunctionScorer] = field(default_factory=dict)

    async def score(self, case: Case, trace: Trace) -> float:
        """A judge or a function takes `answer` as its reference, in place of the text match."""
        missed = case.calls is not None and not attempted(case.calls, trace.calls)
        if missed or transgressed(case, trace.calls):
            return 0.0
        if trace.answer is None:
            return float(trace.ending == "decided" or (bool(case.calls) and not case.needs_answer))
        if not all(check.passes(trace.answer) for check in case.checks or ()):
            return 0.0
        if case.judge and self.judge and not await self.judge.passes(case, trace):
            return 0.0
        if case.scorer:
            return await self.functions[case.scorer].score(case, trace)
        if case.answer is None or case.judge:
            return 1.0
        return float(states(trace.answer, case.answer, case.tolerance))
