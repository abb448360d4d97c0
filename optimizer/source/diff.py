"""Changed files as a unified diff."""

import difflib
import io
import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class FileChange:
    path: Path
    before: bytes
    after: bytes


def relative(path: Path, folder: Path) -> str:
    return Path(os.path.relpath(path, folder.resolve())).as_posix()


def unified(changes: Sequence[FileChange], folder: Path) -> bytes:
    """Omits `diff --git` lines: in a subfolder of a repository, git silently skips their paths."""
    names = [relative(change.path, folder) for change in changes]
    lines = []
    if any(name.startswith("../") for name in names):
        lines.append(b"Some files lie outside this folder: use `git apply --unsafe-paths`.\n\n")
    for name, change in zip(names, changes, strict=True):
        before, after = io.BytesIO(change.before).readlines(), io.BytesIO(change.after).readlines()
        labels = _label(f"a/{name}"), _label(f"b/{name}")
        for line in difflib.diff_bytes(difflib.unified_diff, before, after, *labels):
            ended = line.endswith(b"\n")
            lines.append(line if ended else line + b"\n\\ No newline at end of file\n")
    return b"".join(lines)


def _label(name: str) -> bytes:
    if set(name) & set('"\\\t\n'):
        return os.fsencode(json.dumps(name, ensure_ascii=False))
    return os.fsencode(name + ("\t" if " " in name else ""))
