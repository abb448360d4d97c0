"""A temporary home folder for one rollout of a harness, so that it sees no user settings."""

import json
import shlex
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from optimizer.agents import launcher
from optimizer.agents.processes import kill_process_tree
from optimizer.surface.surface import Surface, name_in_words

_PASSED = ("PATH", "LANG", "LC_ALL", "TZ")


class TempHome:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.work = folder / "work"
        self.work.mkdir()

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8", errors="replace")
        return path

    def write_skills(self, surface: Surface, folder: str) -> None:
        """A harness lists a skill by its front matter, so one that has none is given some."""
        for name, text in surface.skills.items():
            fields = f"name: {json.dumps(name)}\ndescription: {json.dumps(name_in_words(name))}"
            header = surface.skill_headers.get(name, f"---\n{fields}\n---\n")
            self.write(f"{folder}/{name}/SKILL.md", header + text)

    def command(self, binary: Path, env: Mapping[str, str], passed: Iterable[str] = ()) -> Path:
        """Writes a script that runs `binary` here. `passed` names variables that its SDK sets."""
        ours = {"HOME": str(self.folder), "TMPDIR": str(self.folder)}
        spec = {"binary": str(binary), "env": {**ours, **env}, "passed": [*_PASSED, *passed]}
        self.write(launcher.SPEC_NAME, json.dumps(spec))
        words = shlex.join([sys.executable, "-I", "-S", launcher.__file__, str(self.folder)])
        script = self.write("launch", f'#!/bin/sh\nexec {words} "$@"\n')
        script.chmod(0o700)
        return script

    def end_processes(self) -> None:
        """Kills the binary and its descendants, and keeps it from starting again."""
        (self.folder / launcher.SPEC_NAME).unlink(missing_ok=True)
        with suppress(FileNotFoundError, ValueError):
            kill_process_tree(int((self.folder / launcher.PID_NAME).read_text()))
