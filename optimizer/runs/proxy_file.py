"""`proxy.json`: the tools and edits that `serve` and `load` ship. Keys are only ever added."""

import os
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from optimizer.errors import InputError
from optimizer.files import digest
from optimizer.runs.file_names import PROXY_NAME
from optimizer.servers.edited_tools import EditedTools
from optimizer.shaping.action import Action
from optimizer.shaping.registry import ToolAction, read_action
from optimizer.stored_json import read_stored

FORMAT = 1


class ToolEdit(BaseModel):
    tool: str
    edit: dict[str, Any]

    @classmethod
    def of(cls, tool: str, action: Action) -> "ToolEdit":
        return cls(tool=tool, edit=action.model_dump(mode="json", exclude_defaults=True))


class ProxyFile(BaseModel):
    format: int = FORMAT
    config: str
    """Relative to the run's folder. Commands and tokens stay in the config."""
    commands: dict[str, list[str]]
    """By server, those that a kept edit runs in place of the config's."""
    upstream: dict[str, str]
    """A digest of each tool as its server listed it."""
    upstream_instructions: str
    instructions: str
    prompt: str = ""
    """The system prompt, the instructions and the skills, as an own agent is given them."""
    read_only: list[str] = []
    tools: list[dict[str, Any]]
    """With their optimized text, and before `edits`."""
    edits: list[ToolEdit]
    verdict: str | None = None
    """Of what this file ships. None for a reviewer's selection that was never measured."""
    is_altered: bool = False
    """Whether a reviewer changed what the run proposed."""

    @classmethod
    def of(
        cls, edited_tools: EditedTools, instructions: str, prompt: str, config: Path, folder: Path
    ) -> "ProxyFile":
        return cls(
            config=Path(os.path.relpath(config.resolve(), folder.resolve())).as_posix(),
            commands=edited_tools.toolbox.other_commands,
            upstream=edited_tools.toolbox.digests,
            upstream_instructions=digest(edited_tools.toolbox.instructions),
            instructions=instructions,
            prompt=prompt,
            read_only=sorted(edited_tools.toolbox.read_only),
            tools=list(edited_tools.unshaped),
            edits=[ToolEdit.of(*pair) for pair in edited_tools.actions],
        )

    @classmethod
    def read(cls, folder: Path) -> "ProxyFile":
        path = folder / PROXY_NAME
        if not path.exists():
            raise InputError(
                f"{folder}: no finished run is here. Give a run's folder, or finish that run."
            )
        read = read_stored(cls, path, "a run's edits")
        try:
            read.actions()
        except ValueError as error:
            raise InputError(f"{path}: edits: {error}.") from None
        return read

    @property
    def caution(self) -> str | None:
        """Why it may not be fit to ship."""
        if self.verdict is None:
            return "The reviewed selection was never measured. Measure it in `stripback review`."
        if self.verdict == "regressed":
            return "The verdict is regressed. Read the run's report before you ship it."
        if self.verdict == "unchanged" and self.is_altered:
            return "The reviewed selection was not shown to be safe, or worth it. Read the report."
        return None

    def actions(self) -> list[ToolAction]:
        return [(one.tool, read_action(one.edit)) for one in self.edits]
