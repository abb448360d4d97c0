"""The scorers. A case gets the lowest score of those that its keys select."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from optimizer.evals.cases import Case
from optimizer.evals.scorers.answer import score_answer
from optimizer.evals.scorers.expected_calls import attempted, made_forbidden_call
from optimizer.evals.scorers.model_judge import Judge
from optimizer.evals.scorers.python_function import FunctionScorer
from optimizer.trace import Trace

PASS_THRESHOLD = 0.5

SCORERS: dict[str, Callable[[Case, str, Trace], float]] = {
    "checks": lambda case, reply, _: all(check.passes(reply) for check in case.checks or ()),
    "answer": score_answer,
}
"""Functions of (case, final reply, trace), by the case key that selects each. Add new ones here."""


@dataclass(frozen=True)
class Scorers:
    judge: Judge | None = None
    functions: Mapping[str, FunctionScorer] = field(default_factory=dict)

    async def score(self, case: Case, trace: Trace) -> float:
        """Calls come first, as they need no reply. A judge or function is asked last, if needed."""
        missed = case.calls is not None and not attempted(case.calls, trace.calls)
        if missed or made_forbidden_call(case, trace.calls):
            return 0.0
        if trace.answer is None:
            return float(trace.ending == "decided" or (bool(case.calls) and not case.needs_answer))
        scores = [score(case, trace.answer, trace) for k, score in SCORERS.items() if case.has(k)]
        if all(scores) and case.judge and self.judge:
            scores.append(await self.judge.passes(case, trace))
        if all(scores) and case.scorer:
            scores.append(await self.functions[case.scorer].score(case, trace))
        return float(min(scores, default=1))
