"""What one run found of an idea: from its result, and then after a reviewer's decisions."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar

from optimizer.errors import InputError
from optimizer.runs.folder import RunFolder
from optimizer.runs.handover import Handover
from optimizer.runs.idea_state import IN_USE, IdeaState, IdeaSummary, SourceText, State
from optimizer.runs.result import Result
from optimizer.runs.review import Change
from optimizer.search.result_types import EditSummary, Evidence

_PREFIX = "idea:"
_NO_ROOM = ("max_tokens", "max_seconds", "not_chosen")  # An edit refused so may well be needed.
E = TypeVar("E", bound=EditSummary)
S = TypeVar("S", bound=IdeaState)


class Finding(NamedTuple):
    state: State
    why: str
    text: str = ""


def of_new_edits(
    origin: str, result: Result, before: State = "not tried", chosen: Sequence[EditSummary] = ()
) -> Finding | None:
    """`chosen` are the search's last edits, which `kept` lacks if they failed their check."""
    if result.stopped:
        return Finding("tried", "the run stopped early") if origin in result.tried else None
    kept = [one for one in result.kept if one.origin == origin]
    if kept and result.verdict == "improved":
        return Finding("kept", _shown(kept[0], result), _texts(kept))
    if failed := [one for one in (*kept, *chosen) if one.origin == origin]:
        why = f"the search chose it, but the run's verdict is {result.verdict}"
        return Finding("unconfirmed", why, failed[0].text)
    if refusal := next((one for one in result.refused if one.origin == origin), None):
        was_kept = before in (*IN_USE, "no longer needed")
        is_unneeded = was_kept and refusal.ground not in (*_NO_ROOM, "leak")
        return Finding(
            "no longer needed" if is_unneeded else "refused", refusal.reason, refusal.text
        )
    if origin not in result.tried:
        return None
    if result.cut_short:
        return Finding("tried", f"{result.cut_short} ended the search before it was settled")
    return Finding("no longer needed" if before in IN_USE else "tried", _no_need(result))


def of_source_text(texts: Sequence[SourceText], result: Result) -> Finding | None:
    def among(edits: Sequence[E]) -> list[E]:
        return [edit for edit in edits if any(one.is_in(edit) for one in texts)]

    if result.stopped or not texts:
        return None
    said = " ".join(dict.fromkeys(one.text for one in texts))
    if kept := among(result.kept):
        return Finding("still needed", _shown(kept[0], result), said)
    stays: State = "kept" if any(one.was_kept for one in texts) else "in the source"
    if held := among(result.held):
        return Finding(stays, f"it stays in the source as {held[0].reason} text", said)
    if result.verdict != "improved":
        why = f"it stays in the source, as the verdict without it is {result.verdict}"
        return Finding(stays, why, said)
    refusal = next(iter(among(result.refused)), None)
    why = f"{refusal.reason if refusal else _no_need(result)}, so the run proposes to remove it"
    return Finding(
        "refused" if refusal and refusal.ground in _NO_ROOM else "no longer needed", why, said
    )


def _no_need(result: Result) -> str:
    return result.in_its_units("the search found no case that needs it", ())


def stored_ideas(run: RunFolder) -> list[IdeaSummary]:
    """Returns the result's ideas. For a run that stored none, they are read from its edits."""
    result, name = run.result, run.path.resolve().name
    if result.ideas is not None:
        own = (one for one in result.ideas if not one.is_carried and one.run)
        moved = {one.name: one.model_copy(update={"run": name}) for one in own}
        return [moved.get(one.name, one) for one in result.ideas]
    digests: dict[str, str] = {}
    with suppress(InputError):  # An incomplete run has no handover.
        digests = Handover.read(run.path).inputs.ideas
    origins = [*(edit.origin for edit in (*result.kept, *result.refused)), *result.tried]
    ideas = dict.fromkeys(one.removeprefix(_PREFIX) for one in origins if one.startswith(_PREFIX))
    return [
        IdeaSummary(
            name=idea, model=result.model, run=name, wording=digests.get(idea, ""), **one._asdict()
        )
        for idea in ideas
        if idea in digests or not digests  # The others are the audit's, or removed text.
        if (one := of_new_edits(_PREFIX + idea, result))
    ]


def reviewed_ideas(run: RunFolder) -> list[IdeaSummary]:
    """Returns each idea's state as of this run and its review. Every report reads it."""
    ideas = stored_ideas(run)
    if not (run.review.decisions or run.review.measurements):
        return ideas

    def reviewed(state: S, idea: IdeaSummary, is_earlier: bool) -> S:
        wordings = ((change, idea.wording_of(change.edit)) for change in run.changes)
        changes = [c for c, w in wordings if w is not None and (w != idea.wording) == is_earlier]
        found = _after_review(state, changes, run)
        if found is None:
            return state
        update = {**found._asdict(), "run": run.path.resolve().name, "model": run.result.model}
        return state.model_copy(update=update | ({} if is_earlier else {"is_carried": False}))

    return [
        reviewed(idea, idea, False).model_copy(
            update={"earlier": idea.earlier and reviewed(idea.earlier, idea, True)}
        )
        for idea in ideas
    ]


def _after_review(state: IdeaState, changes: Sequence[Change], run: RunFolder) -> Finding | None:
    actions = {change.decision.action for change in changes if change.decision}
    ships = [change.ships for change in changes if change.ships]
    if not ships:
        return Finding("rejected", "by a reviewer", state.text) if "reject" in actions else None
    text = " ".join(dict.fromkeys(edit.text for edit in ships))
    is_restored = any(change.kind == "dropped" and change.ships for change in changes)
    if is_restored and state.state not in IN_USE:
        return Finding("kept", "a reviewer kept it, although the run would have removed it", text)
    why = state.why
    if "reword" in actions:
        why = f'a reviewer reworded it to "{text}"; as proposed, {why}'
    if state.state not in ("kept", "unconfirmed") or all(c.kind != "added" for c in changes):
        return Finding(state.state, why, text) if "reword" in actions else None
    if not run.measurement:
        return Finding(state.state, f"{why}; the reviewer's version is not measured", text)
    if (verdict := run.measurement.verdict) != "improved":
        return Finding("unconfirmed", f"the verdict on the reviewer's version is {verdict}", text)
    is_rescued = state.state == "unconfirmed"
    return Finding("kept", "the reviewer's version passed its check" if is_rescued else why, text)


def _shown(kept: Evidence, result: Result) -> str:
    return f"it {result.effect_of(kept)}; {kept.evidence}"


def _texts(edits: Sequence[EditSummary]) -> str:
    return " ".join(dict.fromkeys(edit.text for edit in edits))
