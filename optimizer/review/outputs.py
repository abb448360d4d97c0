"""The files that a run leaves in its folder."""

from dataclasses import replace
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from optimizer.errors import Incomplete
from optimizer.files import write_json, write_text
from optimizer.review.diff import instruction_diff
from optimizer.review.markdown import report
from optimizer.review.proxy_file import PROXY_NAME, ProxyFile
from optimizer.review.result import RESULT_NAME, Result
from optimizer.search.study import name_metrics
from optimizer.servers.front import Front
from optimizer.surface.edits import Candidate
from optimizer.surface.outline import Outline
from optimizer.surface.surface import Surface

TOOLS_NAME = "tools.json"
REPORT_NAME, DIFF_NAME = "report.md", "instructions.diff"
STUDY_NAME = "study.log"
OUTPUT_NAMES = (RESULT_NAME, TOOLS_NAME, REPORT_NAME, DIFF_NAME, STUDY_NAME, PROXY_NAME)


def write_outputs(
    folder: Path,
    result: Result,
    outline: Outline,
    optimized: Candidate,
    study: optuna.Study | None = None,
    proxy: tuple[Front, ProxyFile] | None = None,
) -> None:
    """What was not measured to the end must not look ready to ship, so it gets no tools.

    `proxy` is the optimized in front of its servers, and what it takes to put it there again.
    """
    diff = ""
    try:
        if result.verdict == "incomplete":
            for name in (TOOLS_NAME, DIFF_NAME, PROXY_NAME):
                (folder / name).unlink(missing_ok=True)
        else:
            diff = instruction_diff(outline, optimized)
            write_text(folder / DIFF_NAME, diff)
            surface = outline.render(optimized)
            if proxy:
                write_json(folder / PROXY_NAME, proxy[1].model_dump())
                surface = replace(surface, tools=proxy[0].shaper.tools)
            write_json(folder / TOOLS_NAME, _shipping(surface, outline.surface))
        (folder / STUDY_NAME).unlink(missing_ok=True)
        if study:
            _write_study(folder / STUDY_NAME, study)
        write_text(folder / REPORT_NAME, report(result, diff))
        write_json(folder / RESULT_NAME, result.model_dump())
    except OSError as error:
        raise Incomplete(f"{folder}: cannot write the result ({error.strerror}).") from None


def _write_study(path: Path, study: optuna.Study) -> None:
    """As a journal, which takes a small part of the time that Optuna's SQLite storage does."""
    journal = JournalFileBackend(str(path), JournalFileOpenLock(str(path)))
    copy = optuna.create_study(
        storage=JournalStorage(journal), study_name=study.study_name, directions=study.directions
    )
    name_metrics(copy)
    copy.add_trials(study.trials)


def _shipping(surface: Surface, original: Surface) -> dict[str, object]:
    shipping: dict[str, object] = {"instructions": surface.instructions, "tools": surface.tools}
    if original.system_prompt or surface.system_prompt:
        shipping["system_prompt"] = surface.system_prompt
    if surface.skills:
        shipping["skills"] = surface.skill_files
    return shipping
