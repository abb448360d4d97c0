"""The files of a run that follow from its review, and are written anew after each decision."""

from pathlib import Path

from optimizer.config import Config
from optimizer.errors import Incomplete
from optimizer.files import write_json, write_text
from optimizer.report.html import run_page
from optimizer.report.instruction_diff import instruction_diff
from optimizer.report.markdown import report
from optimizer.runs.folder import RunFolder
from optimizer.runs.handover import HANDOVER_NAME
from optimizer.runs.proxy_file import PROXY_NAME
from optimizer.runs.record import RECORD_NAME
from optimizer.runs.result import RESULT_NAME
from optimizer.runs.review import REVIEW_NAME, PatchState
from optimizer.runs.shipping import changed_sources, proxy_of, state_of, tools_of
from optimizer.source.patch import Patch, make_patch

TOOLS_NAME, DIFF_NAME, PATCH_NAME = "tools.json", "instructions.diff", "changes.patch"
REPORT_NAME, PAGE_NAME = "report.md", "report.html"
_SHIPPING = (TOOLS_NAME, DIFF_NAME, PATCH_NAME, PROXY_NAME)
STUDY_NAME = "study.log"
OUTPUT_NAMES = (
    RESULT_NAME,
    RECORD_NAME,
    REVIEW_NAME,
    STUDY_NAME,
    HANDOVER_NAME,
    *_SHIPPING,
    REPORT_NAME,
    PAGE_NAME,
)


def publish(run: RunFolder, config: Config, patch: Patch | None = None) -> None:
    """What was not measured to the end must not look ready to ship, so it gets only reports.

    `patch` is that of the selection, if the caller has made it already.
    """
    diff = ""
    try:
        if run.record.proxy is None:
            for name in _SHIPPING:
                (run.path / name).unlink(missing_ok=True)
        else:
            if not run.review.applied:
                _write_patch(run, config, patch)
            proxy, diff = proxy_of(run, config), instruction_diff(run.outline, run.selection)
            write_json(run.path / PROXY_NAME, proxy.model_dump())
            write_json(run.path / TOOLS_NAME, tools_of(run, proxy))
            write_text(run.path / DIFF_NAME, diff)
        run.save()
        write_text(run.path / REPORT_NAME, report(run, diff))
        write_text(run.path / PAGE_NAME, run_page(run))
    except OSError as error:
        raise cannot_write(run.path, error) from None


def cannot_write(folder: Path, error: OSError) -> Incomplete:
    return Incomplete(
        f"{folder}: cannot write the result ({error.strerror}). Check the disk, and run again."
    )


def _write_patch(run: RunFolder, config: Config, patch: Patch | None) -> None:
    path = run.path / PATCH_NAME
    if changed := changed_sources(run, config):
        problem = f"{changed[0]} has changed since the run. Undo that, or make a new run."
        run.review.patch = PatchState(problem=problem)
        path.unlink(missing_ok=True)
    else:
        patch = patch or make_patch(config, run.outline, run.selection)
        run.review.patch = state_of(patch, config)
        path.write_bytes(patch.diff)
