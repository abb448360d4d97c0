"""The limits of a run's evidence: what its eval could not see."""

from collections.abc import Iterator, Mapping, Sequence

from optimizer.errors import one_line, some
from optimizer.evaluation.unclear_replies import UnclearReply
from optimizer.report.wording import count, noun
from optimizer.runs.folder import RunFolder
from optimizer.runs.result import FEW_CASES, Result, Steps

_MAX_UNCLEAR = 3  # The JSON has more.


def limits(run: RunFolder) -> Iterator[str]:
    result = run.reviewed_result
    yield from _of_the_steps(result.steps) if result.steps else ()
    if result.change:
        yield from _of_the_cases(result)
        yield from _of_the_tools(run)
    for agent in dict.fromkeys(text.agent for text in result.unseen):
        texts = [text for text in result.unseen if text.agent == agent]
        yield (
            f"What {count(len(texts), 'instruction')} would do in another harness: {agent} never "
            f"showed them to its model. {sum(text.ships for text in texts)} of them would ship."
        )
    yield from faults(result.errors, result.blocked)


def faults(errors: Mapping[str, int], blocked: Mapping[str, int]) -> Iterator[str]:
    if errors:
        failed = count(sum(errors.values()), "rollout")
        yield f"{failed} ended in errors. The most common: {max(errors, key=errors.__getitem__)}."
    if calls := [f"{tool} ({count(n, 'call')})" for tool, n in sorted(blocked.items())]:
        yield f"Calls that may change data were not run. The write guard blocked: {some(calls, 8)}."


def unclear(number: str, replies: Sequence[UnclearReply]) -> Iterator[str]:
    """`number` says how many there were."""
    if replies:
        yield (
            f"Replies with no clear answer count as failures: {number}. "
            "Add a [judge] to have them decided."
        )
        for one in replies[:_MAX_UNCLEAR]:
            yield f'An unclear reply to {one.case}: "{one.reply}"'


def _of_the_steps(steps: Steps) -> Iterator[str]:
    sample = (
        f"{count(steps.steps, 'recorded step')} of {count(steps.conversations, 'conversation')}"
    )
    if not steps.decide:
        yield f"The search ran on {sample}. The verdict and the figures are of whole tasks."
        return
    yield (
        f"Whole tasks: the evidence is by step, from {sample}. Each was replayed in one request, "
        "after recorded calls that may show the model what a removed sentence said. A task has "
        "several steps, and so can lose more than a step does. eval.cases would test that."
    )
    yield (
        "The wording of replies and of free-text arguments, and a harness's own prompt. "
        "Text that may shape replies counts as untested, and so does all of a prompt."
    )
    if steps.agreement is not None:
        agreement = f"{steps.agreement:.0%} of the search's steps"
        yield f"With the original text, the model acts as was recorded in {agreement}."
    if steps.without_outcome:
        yield (
            f"Whether {count(steps.without_outcome, 'step')} were right: no outcome was recorded. "
            "Where the original's replay differs from the recording, the replay is the reference."
        )


def _of_the_cases(result: Result) -> Iterator[str]:
    one = noun(result.unit)
    number, thing = result.cases, one
    if result.steps and result.steps.decide:
        number, thing = result.steps.conversations, "conversation"
    cases = count(number, thing)
    few = f" That is few: aim for {FEW_CASES} or more." * (number < FEW_CASES)
    yield f"Models other than {result.model}, and tasks unlike its {cases}.{few}"
    if result.change and result.margin is None:
        yield f"A loss of under {100 * result.change.detectable_loss:.0f} points."
    if not result.held_out and result.verdict != "unchanged":
        yield f"New {one}s: none was held out, so the score is on {one}s that the search saw."
    elif result.deterministic and result.verdict != "unchanged":
        yield f"The agent is deterministic, so only the {one}s that the search never saw test it."
    if result.unlabelled:
        yield (
            f"Whether {len(result.unlabelled):,} of the {cases} are answered rightly: they are "
            "judged against the original's answer, which may be wrong."
        )
    if result.unscored:
        yield f"{one.capitalize()}s whose trials all ended in errors: {some(result.unscored, 10)}."
    sides = f"{result.original.unclear:,} with the original text"
    if result.verdict != "unchanged":
        sides += f" and {result.optimized.unclear:,} with the new"
    yield from unclear(sides, result.unclear)
    if result.model_written:
        yield f"{len(result.model_written):,} of the {cases} were written by a model."


def _of_the_tools(run: RunFolder) -> Iterator[str]:
    if untested := run.result.untested:
        loses_text = any(at.tool in untested.tools for edit in run.removed for at in edit.places)
        fate = "Some lose text all the same" if loses_text else "None loses text"
        if untested.tools:
            yield f"Tools that the search never saw used rightly: {some(untested.tools)}. {fate}."
        if untested.parameter_names:
            yield f"Parameters that the search never saw used: {some(untested.parameter_names)}."
        if untested.arguments:
            how = "cases expect them by name alone"
            how = "steps compare no free text or default" if run.result.unit == "step" else how
            yield f"Wrong arguments to {some(untested.arguments)}: {how}."
    for tool, error in run.result.failing_tools.items():
        yield f'{tool} mostly answered with errors, so its text stays: "{one_line(error, 120)}".'
