"""Adds and accepts drafted cases. Their file holds ordinary cases, each with `accepted`."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

from optimizer.errors import InputError, suggestion
from optimizer.evals.cases import Case
from optimizer.files import read_json_entries, write_text


def add_drafts(path: Path, cases: Sequence[Case]) -> None:
    new = [c.model_dump(mode="json", exclude_defaults=True) | {"accepted": False} for c in cases]
    _write(path, [*_read(path), *new])


def accept_drafts(path: Path, ids: Collection[str]) -> None:
    records = _read(path)
    known = [str(record.get("id")) for record in records]
    for name in ids:
        if name not in known:
            raise InputError(f'{path}: no draft has the id "{name}". {suggestion(name, known)}')
    _write(path, [r | {"accepted": True} if str(r.get("id")) in ids else r for r in records])


def _read(path: Path) -> list[dict[str, Any]]:
    return [record for _, record in read_json_entries(path, "the drafts")] if path.exists() else []


def _write(path: Path, records: list[dict[str, Any]]) -> None:
    try:
        write_text(path, "".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records))
    except OSError as error:
        raise InputError(f"{path}: cannot write ({error.strerror}). Check the disk.") from None
