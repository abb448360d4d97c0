"""Sentences on a run's patch, and on a reviewer's selection."""

from collections.abc import Iterator

from optimizer.errors import some
from optimizer.evaluation.comparison import Measured
from optimizer.report import wording
from optimizer.report.wording import SIDES, count, headline
from optimizer.runs.folder import RunFolder
from optimizer.runs.selection import is_partial
from optimizer.surface.edits import DEFERRAL

DECIDED = {
    "accept": "accepted",
    "reject": "rejected",
    "reword": "reworded",
    "restore": "restored",
    "release": "released",
}


def selection_sentence(run: RunFolder) -> str:
    if not (found := run.measurement):
        tokens = count(run.selection.tokens, "instruction token")
        return f"The reviewed selection ({tokens}) was never measured."
    if run.state.changed:
        return f"The verdict is stale: {run.state.what_changed}."
    worse = f"Cases that score lower: {some(found.worse, 20)}." if found.worse else ""
    figures = headline(run.reviewed_result) + partial_caveat(run)
    said = ["The reviewed selection was measured.", figures, found.why, worse]
    return " ".join(filter(None, said))


def score_rows(run: RunFolder) -> dict[str, Measured]:
    """Returns the figures to compare. A selection of its own stands beside the original alone."""
    result = run.reviewed_result
    if run.state.is_from_the_run:
        return {side: getattr(result, side) for side in SIDES}
    return {"original": result.original, "reviewed": result.optimized}


def agent_rows(run: RunFolder) -> dict[str, list[str]]:
    """Returns the table of several agents, for the same sides."""
    result = run.reviewed_result
    rows = wording.agent_rows(result) if result.agents and result.change else {}
    if run.state.is_from_the_run:
        return rows
    return {k.replace("optimized", "reviewed"): v for k, v in rows.items() if k != "stripped"}


def patch_sentence(run: RunFolder) -> str:
    patch, applied = run.review.patch, run.review.applied
    if run.result.verdict == "incomplete":
        return "An incomplete run has no patch."
    if patch.problem:
        return f"There is no patch: {patch.problem}"
    left = len(patch.unplaced)
    by_hand = f" {count(left, 'string')} must be changed by hand." if left else ""
    made = len(applied.by_hand) if applied else 0
    sizes = [f"{count(patch.placed, 'string')} in {some(patch.files, 3)}"] * bool(patch.files)
    if not (size := ", and ".join(sizes + [f"{count(made, 'string')} by hand"] * bool(made))):
        return f"The patch is empty.{by_hand}"
    lacks = f"{by_hand} This part alone was not measured." if is_partial(run) else ""
    if not applied:
        return f"The {'partial ' * bool(lacks)}patch changes {size}.{lacks}"
    if not applied.verified:
        written = "Partly written" if lacks else "Written"
        return (
            f"{written}: {size}. The servers do not list them yet: build, and apply again.{lacks}"
        )
    if lacks:
        return f"Partly applied: {size}.{lacks}"
    return f"Applied: {size}. The servers list them as they should."


def partial_caveat(run: RunFolder) -> str:
    """Returns what must follow the run's figures, so that nobody takes them for the patch's."""
    if run.review.patch.files and is_partial(run):
        return " The patch has only part of this, and was not measured alone."
    return ""


def each_gap(run: RunFolder) -> Iterator[str]:
    """Names each change that the patch lacks."""
    for one in run.review.patch.unplaced:
        should = f"It should say: {one.after}" if one.after else "Its text should go."
        yield f"Change {one.target} by hand, as {one.reason}. {should}"
    for edit in sorted(run.selection.edits, key=lambda edit: (edit.target, edit.text)):
        if edit.action:
            yield f"Not written, as it is not text: {some(edit.targets)}: {edit.text}"


def not_in_the_patch(run: RunFolder) -> Iterator[str]:
    """Describes what was measured, and no patch can ship."""
    origins = [edit.origin for edit in run.selection.edits if edit.action]
    if DEFERRAL in origins:
        yield "The patch lacks the search tool. To ship it, run 'stripback serve' on this folder."
    if actions := sum(origin != DEFERRAL for origin in origins):
        proxy = "run 'stripback serve' on this run's folder, or " * run.record.has_servers
        yield (
            f"The patch lacks {count(actions, 'edit')} to the tools' behaviour. To ship those, "
            f"{proxy}make them in the server's code."
        )
    if generated := run.review.patch.generated:
        yield (
            f"The server's framework generates {count(generated, 'title')} that no patch can "
            "remove, so a patched server saves less than was measured. The proxy removes them."
        )
