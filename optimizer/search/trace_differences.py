"""Facts about a trace that a symptom states, each read from the trace and not assumed."""

from collections import Counter
from collections.abc import Sequence

from optimizer.evals.cases import Case
from optimizer.evals.scorers.expected_calls import attempted, covers, fits
from optimizer.rollouts.rollout import Rollout
from optimizer.trace import Call


def has_other_tool(case: Case, made: Sequence[Call], better: Rollout | None) -> bool:
    """Whether a tool was called that neither the case expects nor a passing trial calls."""
    expected = {option.tool for call in case.calls or () for option in call.options}
    passing = {call.tool for call in better.trace.calls if not call.is_error} if better else set()
    return any(call.tool not in expected | passing for call in made)


def bad_argument(case: Case, wanted: Call, tries: Sequence[Call]) -> tuple[str, str | None]:
    """Returns the symptom's template and parameter, from the attempt that came nearest."""
    missing = (e for e in case.calls or () if not any(fits(e, call) for call in tries))
    arguments = next((e.arguments for e in missing if e.example == wanted), None)
    if is_expected := arguments is not None:
        others = [call for call in tries if not any(fits(e, call) for e in case.calls or ())]
        tries = others or tries
    items = (wanted.arguments if arguments is None else arguments).items()

    def differing(call: Call) -> list[str]:
        return [key for key, value in items if not covers(call.arguments, {key: value})]

    nearest = min(reversed(tries), key=lambda call: len(differing(call)))
    if not (name := next(iter(differing(nearest)), None)):
        return "wrong arguments to {tool}", None
    if is_expected and all(any(fits(e, call) for e in case.calls or ()) for call in tries):
        return "no call to {tool} has the expected {parameter}", name
    if name not in nearest.arguments:
        return "no {parameter} in {tool}", name
    # With no expected call, all that is known is that a passing trial gave another value.
    return (
        "wrong {parameter} in {tool}" if is_expected else "a different {parameter} in {tool}",
        name,
    )


def extra_work(made: Sequence[Call], better: Rollout | None) -> tuple[str, str | None]:
    """Returns the template and the tool for a trial that passes at a higher cost."""
    usual = Counter(call.tool for call in better.trace.calls) if better else Counter()
    if extra := Counter(call.tool for call in made) - usual:
        return "more calls to {tool}", extra.most_common(1)[0][0]
    return "more tokens, with no more calls", made[-1].tool if made else None


def last_fault(case: Case, worse: Rollout, wanted: Sequence[Call]) -> tuple[str, str]:
    """Returns the name and the template for a failure in which no wanted call is missing."""
    trace = worse.trace
    after = " after {tool}" * bool(trace.calls)
    if case.max_calls is not None and len(trace.calls) > case.max_calls:
        return "extra turns", "more calls than the case allows"
    if case.calls and not attempted(case.calls, trace.calls):
        return "wrong calls", "the expected calls come in the wrong order, or too seldom"
    if trace.ending in ("out_of_context", "out_of_output"):
        return "no answer", f"the agent runs out of {trace.ending.removeprefix('out_of_')}{after}"
    is_right = wanted and all(
        any(call.tool == one.tool and covers(call.arguments, one.arguments) for one in wanted)
        for call in trace.calls
    )
    name = "right calls but wrong answer" if is_right else "wrong answer"
    if trace.is_unclear:
        return name, f"no clear answer{after}"
    if case.noun == "step" and not trace.calls:
        figure = "the reply lacks a figure that the original works out"
        return name, "a reply in place of a call" if case.expected else figure
    if case.noun == "step":
        return name, "other calls or arguments than the original's, with {tool}"
    if case.answer is None:  # A scorer, a check or a state decided, and not only by the reply.
        return name, f"a lower score{after}" if worse.passed else f"a failing score{after}"
    return name, name + after
