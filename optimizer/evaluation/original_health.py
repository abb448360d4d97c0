"""Checks that the original works well enough for a comparison with it to mean anything."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean

from optimizer.errors import Incomplete, one_line, some
from optimizer.rollouts.rollout import Rollout
from optimizer.shaping.error_text import looks_like_error
from optimizer.trace import Call

MIN_SCORE = 0.1  # Any text at all is within the margin of an original that scores less.


class BrokenOriginal(Incomplete):
    """The setup is at fault, so the original's rollouts must not be reused once it is fixed."""


def failing_tools(rollouts: Iterable[Rollout]) -> dict[str, str]:
    """Returns the tools that only gave errors in most of their rollouts, each with an error."""
    return _failing_and_working(rollouts)[0]


def require_working_tools(rollouts: Iterable[Rollout]) -> None:
    failing, working = _failing_and_working(rollouts)
    if len(failing) > len(working):
        raise BrokenOriginal(
            f"With the original text, most tools answer with errors ({some([*failing])}): "
            f'"{one_line(next(iter(failing.values())), 160)}". Check the server and its keys.'
        )


def hardly_passes(rollouts: Sequence[Rollout]) -> bool:
    return fmean([r.score for r in rollouts if not r.error] or [0]) < MIN_SCORE


def require_passes(rollouts: Sequence[Rollout], noun: str = "case") -> None:
    if hardly_passes(rollouts):
        first = next(rollout for rollout in rollouts if not rollout.passed)
        called = first.trace.calls and f"a call to {first.trace.calls[-1].tool}"
        answer, passed = first.trace.answer, f"{sum(r.passed for r in rollouts)} of {len(rollouts)}"
        said, fix = f"{passed} cases pass", "Check the model and the cases with `stripback eval`."
        if noun == "step":  # Its reply is masked.
            answer, said = answer and "a reply with no call", f"{passed} steps go as recorded"
            fix = "Check that the model, the prompt and the tools are those of the traces."
        did = first.error or answer or called or f"no answer ({first.trace.ending})"
        raise BrokenOriginal(
            f"With the original text, only {said}, so the eval cannot show a loss. "
            f'{noun.capitalize()} {first.case_id} got "{one_line(did, 120)}". {fix}'
        )


def _failing_and_working(rollouts: Iterable[Rollout]) -> tuple[dict[str, str], list[str]]:
    """An error that the agent recovers from does not count against the tool."""
    errors: dict[str, list[str | None]] = defaultdict(list)
    for rollout in rollouts:
        calls: dict[str, list[Call]] = defaultdict(list)
        for call in (call for call in rollout.trace.calls if not call.blocked):
            calls[call.tool].append(call)
        for tool, own in calls.items():
            failed = all(call.is_error or looks_like_error(call.result) for call in own)
            errors[tool].append(own[-1].result if failed else None)
    failing = {
        tool: said[0]
        for tool, own in errors.items()
        if 2 * len(said := [error for error in own if error is not None]) > len(own)
    }
    return failing, [tool for tool in errors if tool not in failing]
