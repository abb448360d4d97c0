"""Where a run stands after its review, in sentences."""

from optimizer.errors import some
from optimizer.report import wording
from optimizer.report.wording import count
from optimizer.runs.folder import RunFolder

DECIDED = {"accept": "accepted", "reject": "rejected", "reword": "reworded", "restore": "restored"}


def selection_sentence(run: RunFolder) -> str:
    if not (found := run.measurement):
        return (
            f"The reviewed selection ({count(run.selection.tokens, 'instruction token')}) was "
            "never measured. The figures here are for what the run proposed."
        )
    measured = run.result.model_copy(update=dict(found))
    worse = f"Worse: {some(found.worse, 20)}." if found.worse else ""
    said = ["The reviewed selection was measured.", wording.headline(measured), found.why, worse]
    return " ".join(filter(None, said))


def patch_sentence(run: RunFolder) -> str:
    patch, applied = run.review.patch, run.review.applied
    if run.result.verdict == "incomplete":
        return "An incomplete run has no patch."
    if patch.problem:
        return f"There is no patch: {patch.problem}"
    rest = f" Left for a person: {len(patch.unplaced):,}." if patch.unplaced else ""
    if not patch.files:
        return f"The patch is empty.{rest}"
    size = f"{count(patch.placed, 'text')} in {count(len(patch.files), 'file')}"
    if not applied:
        return f"The patch changes {size}.{rest}"
    if applied.verified:
        return f"Applied: {size}. The servers list them as they should.{rest}"
    return f"Written: {size}. The servers do not list them yet: build, and apply again.{rest}"


def leftovers(run: RunFolder) -> list[str]:
    """What was measured, and no patch can ship."""
    said = []
    if shaped := sum(bool(edit.action) for edit in run.selection.edits):
        said.append(
            f"Not text, and so not in the patch: {count(shaped, 'edit')}. To ship those, "
            "run 'stripback serve' on this run's folder, or make them in the server's code."
        )
    if generated := run.review.patch.generated:
        said.append(
            f"The framework makes {count(generated, 'title')} from names. They stay in a "
            "patched server, so it saves less than was measured. The proxy leaves them out."
        )
    return said
