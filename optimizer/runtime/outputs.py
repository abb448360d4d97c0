"""The files that a run leaves in its folder."""

import warnings
from pathlib import Path

import optuna
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from optimizer.config import Config
from optimizer.files import write_json
from optimizer.runs.folder import RunFolder
from optimizer.runs.handover import HANDOVER_NAME, Handover
from optimizer.runs.record import RECORD_NAME, Record
from optimizer.runs.result import RESULT_NAME, Result
from optimizer.runtime.publish import STUDY_NAME, cannot_write, publish
from optimizer.source.patch import make_patch
from optimizer.surface.stripping import Outline


def write_outputs(
    folder: Path,
    result: Result,
    record: Record,
    handover: Handover | None,
    study: optuna.Study | None,
    config: Config,
) -> None:
    patch = make_patch(config, Outline(record.surface), record.optimized) if record.proxy else None
    if patch:
        record.sources = patch.seen
    try:
        # A process that was killed may have left Optuna's lock.
        for name in (HANDOVER_NAME, STUDY_NAME, f"{STUDY_NAME}.lock"):
            (folder / name).unlink(missing_ok=True)
        if study:
            _write_study(folder / STUDY_NAME, study)
        write_json(folder / RECORD_NAME, record.model_dump(mode="json"))
        write_json(folder / RESULT_NAME, result.model_dump())
        run = RunFolder(folder)
        publish(run, config, None if run.is_altered else patch)
        if handover:
            write_json(folder / HANDOVER_NAME, handover.model_dump(mode="json"))
    except OSError as error:
        raise cannot_write(folder, error) from None


def _write_study(path: Path, study: optuna.Study) -> None:
    """As a journal, which takes a small part of the time that Optuna's SQLite storage does."""
    journal = JournalFileBackend(str(path), JournalFileOpenLock(str(path)))
    copy = optuna.create_study(
        storage=JournalStorage(journal), study_name=study.study_name, directions=study.directions
    )
    with warnings.catch_warnings(action="ignore"):  # Optuna calls this experimental.
        copy.set_metric_names(["predicted score", "predicted cost"])
    copy.add_trials(study.trials)
