"""A run's summary: the end of the terminal output, and the first screen of both reports."""

from collections import Counter
from collections.abc import Iterator
from math import ceil
from pathlib import PurePath
from shlex import quote
from typing import NamedTuple

from optimizer.errors import one_line, some
from optimizer.report import deferral, wording
from optimizer.report.findability import deferral_saving, deferral_warning
from optimizer.report.idea_wording import shipped_ideas
from optimizer.report.limits import limits
from optimizer.report.patch_status import (
    DECIDED,
    not_in_the_patch,
    partial_caveat,
    patch_sentence,
)
from optimizer.report.wording import count
from optimizer.runs.file_names import TOOLS_NAME
from optimizer.runs.folder import RunFolder
from optimizer.runs.result import Result, SinceLastRun
from optimizer.search.forecast import usd
from optimizer.surface.edits import DEFERRAL

MAX_EDITS, MAX_TEXT = 5, 200  # The evidence has the rest.
_HELD = {
    "untested": "that no {noun} tests",
    "protected": "of rules of conduct",
    "unsent": "that no model is sent",
    "pinned": "that the config or a reviewer pinned",
    "unproven": "not shown safe to remove",
    "cached": "that keep the prompt long enough to be cached",
    "findable": "that a search needs to find their tools",
    "context": "that other text stands under or refers to",
}


class Line(NamedTuple):
    text: str
    literal: str = ""
    """A command or an instruction that follows the text, and is shown as code."""


def headline(run: RunFolder) -> str:
    """Never says "Improved" of a version that has not passed a check."""
    if not run.measurement:
        return "Not measured: a reviewer has changed the proposal since its check."
    if run.state.changed:
        return f"Stale: {run.state.what_changed}. The verdict then was {run.measurement.verdict}."
    result = run.reviewed_result
    said = wording.headline(result) + partial_caveat(run)
    return said.replace("Improved", "Not checked for a loss") if result.margin is None else said


def summary(run: RunFolder, folder: str) -> dict[str, list[Line]]:
    """Returns the lines by heading. `folder` is how the commands in them name the run."""
    result = run.reviewed_result
    has_changes = result.change and (run.result.verdict != "unchanged" or run.is_altered)
    saves = "What it saves" if run.state.status == "improved" else "What it would save"
    sections = {
        "Should you merge it?": [
            _decision(run),
            *_drift(run),
            *_check(run),
            *_caveats(result),
            *deferral_warning(run),
        ],
        saves: [*_savings(result), *deferral_saving(run)] if has_changes else (),
        "What changed": _changes(run) if has_changes else (),
        "Tools behind a search": [Line(*one) for one in deferral.offer(run, quote(folder))],
        "Since the last run": _since(result.since, run) if result.since and result.change else (),
        "Earlier ideas": shipped_ideas(run),
        "What the eval could not see": [*limits(run), *deferral.limits(run)],
        "What to do next": _next_steps(run, quote(folder)),
    }
    return {
        title: found
        for title, lines in sections.items()
        if (found := [Line(one) if isinstance(one, str) else one for one in lines if one])
    }


def _decision(run: RunFolder) -> str:
    result, patch = run.reviewed_result, run.review.patch
    subject = "The reviewer's version" if run.is_altered else "It"
    if result.verdict == "incomplete":
        return "No. The run stopped before it had a result."
    if not run.measurement:
        return "Not yet. A reviewer changed the proposal, and that version was never measured."
    if run.state.changed:
        return f"Not yet: {run.state.what_changed}. The figures here are from before that."
    if result.verdict == "regressed":
        return f"No. {subject} scores lower than the original text."
    if result.verdict == "unchanged":
        if not run.state.is_from_the_run:
            return f"No. {subject} was not shown to be both safe and worth it."
        return "No, there is nothing to merge: no change was shown to be both safe and worth it."
    if result.worse and not run.state.is_from_the_run and result.margin is not None:
        cases = f"{wording.noun(result.unit)}s"
        return f"Only if you accept the {cases} that it breaks. {subject} passed its check overall."
    if result.margin is None:
        return "Not on this evidence. The first release did not test for a loss. Make a new run."
    if deferral.shipped(run):
        conduct = ", and if you accept a change in the agent's conduct" * bool(result.drift)
        return f"Yes, if you run the proxy{conduct}. No patch can put tools behind a search."
    if not patch.files:
        return "The change passed its check, but no patch could be made for your source."
    if patch.unplaced or not run.selection.is_text_only:
        return "Yes, but only with the changes that the patch lacks: they were measured together."
    if applied := run.review.applied:
        built = "" if applied.verified else " The servers do not list it yet."
        return f"Yes, and it is already written to the source.{built}"
    if result.drift:
        return "Only if you accept a change in the agent's conduct. The score passed its check."
    if result.unit == "step":
        return "Yes, if evidence by step is enough for you. It passed a check against the original."
    return "Yes. It passed a check against the original text."


def _drift(run: RunFolder) -> list[str]:
    found = run.measurement.drift if run.measurement else []
    return [f"Conduct has drifted. {one.description}" for one in found]


def _check(run: RunFolder) -> Iterator[str]:
    result = run.reviewed_result
    if (limit := result.max_seconds) and (seconds := result.optimized.seconds or 0) > limit:
        yield f"A task takes {seconds:.1f} s, which is over search.max_seconds ({limit:g})."
    if result.stopped or not result.checks or result.margin is None:
        yield result.why
        return
    is_from_the_run = run.state.is_from_the_run
    last, held_out = result.checks[-1], result.held_out
    if result.verdict == "unchanged" and is_from_the_run:
        tokens = count(last.candidate.instruction_tokens, "instruction token")
        yield f"The last candidate ({tokens}) changed the score by {wording.points(last.change)}."
    yield result.why or wording.checked(last, result.margin, result.deterministic, result.unit)
    if not result.why and last.change.interval[0] < -result.margin:
        yield "The 95% interval above is wider, as it also allows for tasks outside the eval."
    if last.own_errors:
        errors = count(last.own_errors, "rollout")
        yield f"{errors} ended in errors that the original does not have, and count as failures."
    if not is_from_the_run:
        return
    if held_out and result.verdict != "unchanged":
        which = "the first candidate" if len(result.checks) > 1 else "it"
        cases = count(len(held_out.cases), wording.noun(result.unit))
        now, was = (f"{side.score or 0:.0%}" for side in (held_out.optimized, held_out.original))
        yield f"On the {cases} that the search never saw, {which} scored {now}, the original {was}."
    if (frontier := result.frontier) and frontier.chosen != frontier.recommended:
        yield f"You chose --point {frontier.chosen}. The search recommends {frontier.recommended}."


def _caveats(result: Result) -> Iterator[str]:
    before, after = result.original, result.optimized
    is_costlier_warm = (after.warm_usd or 0) > (before.warm_usd or 0)
    if result.verdict == "improved" and is_costlier_warm and after.cost < before.cost:
        yield (
            "But with a warm prompt cache it costs more than the original. "
            'If your agent is busy, set search.cache = "warm" and run again.'
        )
    failed = [name for name, kind in result.unfixed.items() if kind == "failed"]
    groups = {
        "score lower than with the original": result.worse,
        "probably score lower": [name for name in failed if name not in result.worse],
        "may score lower": [name for name in result.doubtful if name not in result.worse],
    }
    cases = f"{wording.noun(result.unit).capitalize()}s"
    yield from (f"{cases} that {how}: {some(own, 10)}." for how, own in groups.items() if own)


def _savings(result: Result) -> Iterator[str]:
    before, after = result.original, result.optimized
    tokens = before.instruction_tokens - after.instruction_tokens
    direction = "shorter" if tokens >= 0 else "longer"
    yield f"The instructions are about {count(abs(tokens), 'token')} {direction}."
    if after.score is None:
        yield "Its cost and its score are unknown until it is measured."
    elif wording.cost_by_cache(before, after):
        cold = _cost_change(before.cold_usd or 0, after.cold_usd or 0, result)
        warm = _cost_change(before.warm_usd or 0, after.warm_usd or 0, result)
        yield f"With a cold prompt cache, as when tasks are rare, a {result.unit} costs {cold}"
        yield f"With a warm one, as for a busy agent, it costs {warm}"
        yield f"The keep rule and the verdict used the {result.cache} cost (search.cache)."
    elif before.cost:
        yield f"A {result.unit} costs {_cost_change(before.cost, after.cost, result)}"
        if not result.is_priced:
            yield "The saving in money is unknown, as the model has no price."
        elif before.warm_usd is not None:
            yield "That holds for a cold and a warm prompt cache: no lower cached price applies."
    if minimum := result.cache_minimum:
        yield (
            f"The prompt is now under the {minimum:,} tokens from which this model caches one. "
            "The original was cached."
        )


def _cost_change(before: float, after: float, result: Result) -> str:
    saved, spent = before - after, result.spent
    amount = usd(1000 * abs(saved)) if result.is_priced else f"{1000 * abs(saved):,.0f} tokens"
    said = f"{abs(saved) / before:.0%} {'less' if saved > 0 else 'more'}: {amount} for every 1,000"
    if result.is_priced and saved > 0 and result.verdict == "improved" and not spent.unpriced:
        tasks = count(ceil(spent.usd / saved), result.unit)
        return f"{said} {result.unit}s. That repays the run's {usd(spent.usd)} after {tasks}."
    return f"{said} {result.unit}s."


def _changes(run: RunFolder) -> Iterator[str | Line]:
    yield from deferral.decision(run)
    if removed := run.removed:
        owners = dict.fromkeys(wording.place(at.owner) for edit in removed for at in edit.places)
        yield f"Removes {count(len(removed), 'sentence')} from {some([*owners])}."
    described = {at for edit in run.selection.edits if edit.text for at in edit.places}
    if names := [t for at, t in run.outline.texts(run.selection).items() if at not in described]:
        yield Line("An emptied description becomes the tool's name, as in:", names[0])
    kept = [(one.edit, one.kept) for one in run.changes if one.kept and one.ships == one.edit]
    kept = [pair for pair in kept if pair[0].origin != DEFERRAL]
    for edit, evidence in sorted(kept, key=lambda pair: -pair[1].gain)[:MAX_EDITS]:
        verb = "Changes" if edit.action else "Shortens text in" if edit.sources else "Adds text to"
        origin = f" (from the {evidence.origin.replace(':', ' ', 1)})" * (":" in evidence.origin)
        effect = run.result.effect_of(evidence)
        said = f"{verb} {wording.place(edit.target)}{origin}. It {effect}:"
        if edit.is_original:
            cases = run.result.counted(evidence.helped)
            said = f"Keeps this in {wording.place(edit.target)}{origin}, needed by {cases}:"
        yield Line(said, edit.text if len(edit.text) <= MAX_TEXT else one_line(edit.text, MAX_TEXT))
    decided = Counter(one.decision.action for one in run.changes if one.decision)
    for action in ("reject", "restore", "reword"):
        if number := decided[action]:
            noun = "edit" if action == "reject" else "sentence"
            yield f"A reviewer {DECIDED[action]} {count(number, noun)}."
    if len(kept) > MAX_EDITS:
        yield f"{count(len(kept) - MAX_EDITS, 'more edit')} with evidence: see the report."
    held = Counter[str]()
    for change in (one for one in run.changes if one.ships and one.kind in _HELD):
        held[change.kind] += change.edit.tokens
    if parts := [f"{count(held[key], 'token')} {why}" for key, why in _HELD.items() if held[key]]:
        yield f"Leaves as they are: {', '.join(parts)}.".format(noun=wording.noun(run.result.unit))
    yield patch_sentence(run)
    yield from not_in_the_patch(run)


def _since(since: SinceLastRun, run: RunFolder) -> Iterator[str]:
    last = PurePath(since.run).name
    yield f"Nothing new is proposed since {last}." if since.same else f"It started from {last}."
    yield from since.changes
    restored = {(edit.target, edit.text) for edit in run.selection.edits}
    gone = (edit for edit in since.obsolete if (edit.target, edit.text) not in restored)
    if texts := [f'"{one_line(e.text, 80)}" in {wording.place(e.target)}' for e in gone]:
        yield f"No longer needed, and so removed: {some(texts)}."
    if since.unsolved:
        yield f"Cases that passed then, and now fail with any text: {some(since.unsolved, 10)}."
    if since.skipped:
        yield f"The search skipped {count(len(since.skipped), 'unreliable case')}."


def _next_steps(run: RunFolder, folder: str) -> Iterator[str | Line]:
    result, patch = run.reviewed_result, run.review.patch
    review, apply = f"stripback review {folder}", f"stripback apply {folder}"
    if result.verdict == "incomplete":
        yield "Fix the cause named above, if any, and run the same command again to resume."
        return
    if not run.measurement:
        yield Line("Measure the reviewer's version:", f"stripback measure {folder}")
    elif run.state.changed:
        yield Line("Measure it again:", f"stripback measure {folder}")
    elif result.verdict != "improved" and run.state.caution:
        yield Line("Keep the original, or restore some text and measure again:", review)
        if result.frontier and result.frontier.chosen != result.frontier.recommended:
            yield "Or run again without --point, for the edits that the search recommends."
    elif result.verdict == "unchanged":
        yield Line("Keep the original. To see what was tried, or to submit an idea:", review)
    elif result.margin is not None:
        if not run.review.applied:
            yield Line("Read each change with its traces, and reject or reword any:", review)
        if patch.files and not (run.review.applied and run.review.applied.verified):
            yield Line("Write the patch to your source, and verify it:", apply)
        elif patch.unplaced and not patch.files and run.record.has_servers:
            yield Line("If the config lacks your server's source folder, add it, and run:", apply)
        is_all_patched = patch.files and run.selection.is_text_only and not patch.unplaced
        if not (is_all_patched or run.record.has_servers):
            by_hand = "Make the changes that no patch has by hand. The tools' new text is in:"
            yield Line(by_hand, f"{folder}/{TOOLS_NAME}")
        elif not is_all_patched:
            proxy = "Or ship the tools' changes, though not a prompt's, through a proxy:"
            if deferral.shipped(run):
                proxy = "Ship the search tool and the tools' text, not a prompt's, through a proxy:"
            yield Line(proxy, f"stripback serve {folder}")
    for key in sorted({one.ground for one in result.refused} & {"max_tokens", "max_seconds"}):
        yield f"search.{key} leaves no room for some edits that help. Consider raising it."
    if limit := result.cut_short:
        more = f"{limit} ended the search early. To gain more, raise it, and run again with:"
        yield Line(more, f"--out {folder}")
