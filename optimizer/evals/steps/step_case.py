"""A case that replays one step of a recorded conversation."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, Self

from pydantic import Field, InstanceOf

from optimizer.evals.cases import CallPattern, Case, ExpectedCall
from optimizer.evals.scorers.expected_calls import fits
from optimizer.evals.scorers.text_checks import Check
from optimizer.evals.steps.arguments import UNKNOWN_TOOL, Path, values_of
from optimizer.evals.steps.masking import Mask
from optimizer.surface.held_text import Coverage
from optimizer.trace import Call, Message, Trace


@dataclass(frozen=True, repr=False)
class Replay:
    """The recorded data. It is sent to the agent's model, and goes nowhere else."""

    system: str
    prefix: tuple[Message, ...]
    mask: Mask
    tokens: int
    where: str
    reply_sources: Mapping[str, str]
    """The instructions that may shape replies, each with why. All steps of a sample share it."""


class StepCase(Case, frozen=True):
    """Only `replay` has recorded data, and no dump includes that."""

    noun: ClassVar[str] = "step"
    replay: InstanceOf[Replay] = Field(exclude=True)
    content: str
    """A digest of `replay`, for the case's key."""
    recorded: tuple[CallPattern, ...]
    """The calls that may come next. None of them means a reply to the user."""
    figures: tuple[str, ...]
    """Those that the recorded reply worked out."""
    together: int | None
    """How many calls the recorded reply made. None once the recording alone is the judge."""
    succeeded: bool
    """Whether its conversation is known to have ended well. If not, `calls` is left open."""

    @property
    def needs_reference(self) -> bool:
        return self.calls is None or bool(self.figures)

    @property
    def is_unlabelled(self) -> bool:
        return False

    @property
    def expected(self) -> list[Call]:
        return [call.example for call in self.recorded[:1]]

    @property
    def topic(self) -> str:
        return next(one.content for one in reversed(self.replay.prefix) if one.role == "user")

    @property
    def question_tokens(self) -> int:
        return self.replay.tokens

    def vouches(self, trace: Trace) -> bool:
        """A step on which the original only agrees with itself vouches for nothing."""
        return self.is_as_recorded(trace)

    def tested_by(self, trace: Trace) -> list[Call]:
        """An argument that a replay adds to the recorded ones may have any value."""
        return [one.example for one in self.recorded if any(fits(one, c) for c in trace.calls)]

    def as_recorded(self) -> Self:
        """Returns the step with the recorded action as its only expectation."""
        return self.changed(calls=any_of(self.recorded), figures=(), together=None)

    def given(self, reference: Trace) -> Self:
        """Returns the step as it is scored, given one replay of the original text.

        A recording with no outcome may be wrong, or older than the text. Where the original acts
        otherwise, a candidate must act as the original does, and gains nothing by going back.
        """
        options, is_whole = self.recorded, reference.ending in ("answered", "decided")
        if is_whole and not (self.succeeded or self.is_as_recorded(reference)):
            options = tuple(pattern_of(call, self.replay.mask) for call in reference.calls)
        stated = tuple(one for one in self.figures if one in (reference.answer or ""))
        checks = (Check(type="contains-all", value=stated),) if stated else None
        return self.changed(calls=any_of(options), checks=checks)

    def has_the_action(self, trace: Trace) -> bool:
        """Whether it makes expected calls, but for arguments that only the original's replay gave.

        How many calls and arguments it must have is then for the original's replays to say.
        """
        recorded = {name for one in self.recorded for name in self._arguments(one.example)}
        options = [option for one in self.calls or () for option in one.options]

        def is_expected(call: Call, option: CallPattern) -> bool:
            omitted = self._omitted(call, option.example)
            return fits(option, call) or (bool(omitted) and omitted.isdisjoint(recorded))

        are_expected = all(any(is_expected(c, one) for one in options) for c in trace.calls)
        return self.together is not None and bool(trace.calls) and are_expected

    def may_fall_short(self, trace: Trace) -> bool:
        """Whether a replay that fits must also be compared with the original's."""
        if self.together is None or not trace.calls:
            return False
        return len(trace.calls) < self.together or bool(self._added(trace))

    def falls_short(self, trace: Trace, reference: Trace) -> bool:
        """Whether it omits a call that the original makes at once, or has other arguments.

        No later step would show either, as that goes on from the recording. It may omit an
        argument of the original's only where the recording is known to have done well without.
        """
        expected = min(len(reference.calls), self.together or 0)
        is_fewer = len(trace.calls) < expected and all_fit(self.calls or (), reference.calls)
        given = {name for call in reference.calls for name in self._arguments(call)}
        own = {name for call in trace.calls for name in self._arguments(call)}
        omits = any(self._omitted(c, other) - own for c in trace.calls for other in reference.calls)
        return is_fewer or not self._added(trace) <= given or (omits and not self.succeeded)

    def _omitted(self, call: Call, other: Call) -> set[tuple[str, Path]]:
        """Returns the arguments that `other` has besides, if it is otherwise the same call."""
        is_same = fits(pattern_of(call, self.replay.mask), other)
        return self._arguments(other) - self._arguments(call) if is_same else set()

    def _added(self, trace: Trace) -> set[tuple[str, Path]]:
        """Returns the arguments of its calls that the expected calls lack, or have at a default."""
        options = [option for one in self.calls or () for option in one.options]
        added = set()
        for call in trace.calls:
            known = (Call(one.tool, one.arguments) for one in options if fits(one, call))
            added |= self._arguments(call).difference(*map(self._arguments, known))
        return added

    def _arguments(self, call: Call) -> set[tuple[str, Path]]:
        compared = Call(call.tool, pattern_of(call, self.replay.mask).arguments)
        return {(call.tool, path) for path, _ in values_of(compared)}

    def is_as_recorded(self, trace: Trace) -> bool:
        return bool(trace.calls) == bool(self.recorded) and all_fit(self.recorded, trace.calls)


def coverage_of(
    cases: Sequence[Case],
    touched: Iterable[Mapping[str, Iterable[Path]]],
    tasks: Sequence[str] | None = None,
) -> Coverage:
    """Returns what `cases` test. If they are steps, that is no free text and no reply."""
    if not (cases and isinstance(step := cases[0], StepCase)):
        return Coverage((), touched, tasks)
    tools = step.replay.mask.tools.items()
    free_text = {name: own.free_text for name, own in tools if own.free_text}
    return Coverage((), touched, tasks, free_text, step.replay.reply_sources)


def pattern_of(masked: Call, mask: Mask) -> CallPattern:
    compared = mask.tools.get(masked.tool, UNKNOWN_TOOL).compared(masked.arguments)
    return CallPattern(tool=masked.tool, arguments=compared)


def any_of(options: Sequence[CallPattern]) -> tuple[ExpectedCall, ...]:
    others = {"or": options[1:] or None}
    return tuple(ExpectedCall.model_validate(dict(first) | others) for first in options[:1])


def all_fit(options: Sequence[CallPattern], calls: Sequence[Call]) -> bool:
    return all(any(fits(option, call) for option in options) for call in calls)
