"""The servers in an agent's own config: `.mcp.json`, Claude Desktop's, VS Code's or Codex's."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, ValidationError

from optimizer.config import VARIABLE, read_toml
from optimizer.config.secrets import SECRET_NAME, filled_in
from optimizer.errors import InputError, suggestion
from optimizer.files import parse_json, read_text
from optimizer.validation import explain

# A value stays in the open only if neither its name nor its looks are a secret's.
_LOOKS_SECRET = re.compile(
    r"://[^/\s]*[^/\s:]@|://.*\?.*=[^&]|\b(?:bearer|basic) \S|(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{16,}"
    r"|[a-f\d]{8}(?:-[a-f\d]{4}){3}-"
    r"|\b(?:sk|ghp|gho|github_pat|glpat|xox[a-z])[-_]"
    rf"""|(?:{SECRET_NAME.pattern})\w*["']? ?[=:] ?["']?[^\s"';,]""",
    re.I,
)
_PLAIN_HEADERS = ("accept", "content-type", "user-agent")
_PAIR = re.compile(r"(-{0,2}[\w-]+)(=|: )(.+)", re.S)


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    type: str = ""
    command: str | None = None
    args: list[str] = []
    env: dict[str, str | bool] = {}
    cwd: str | None = None
    url: str | None = Field(default=None, validation_alias=AliasChoices("url", "serverUrl"))
    headers: dict[str, str] = Field(
        default={}, validation_alias=AliasChoices("headers", "http_headers")
    )
    disabled: bool = False
    # The rest are Codex's.
    enabled: bool = True
    enabled_tools: list[str] | None = None
    disabled_tools: list[str] = []
    env_vars: list[str] = []
    env_http_headers: dict[str, str] = {}
    bearer_token_env_var: str | None = None


@dataclass
class Imported:
    servers: dict[str, dict[str, Any]] = field(default_factory=dict)
    """As tables of our config."""
    secrets: dict[str, str] = field(default_factory=dict)
    """What the file had in the open, by the variable that now stands for it."""
    notes: list[str] = field(default_factory=list)

    def hide(self, value: str, variable: str) -> str:
        name = re.sub(r"[\W_]+", "_", variable, flags=re.A).strip("_").upper() or "SECRET"
        while self.secrets.setdefault(name, value) != value:
            name += "_2"
        return f"${{{name}}}"


def import_servers(path: Path, chosen: Sequence[str], folder: Path) -> Imported:
    """`folder` is where our config will lie."""
    entries, imported = _entries(path), Imported()
    for name in chosen:
        if name not in entries:
            raise InputError(f'{path}: no server is named "{name}". {suggestion(name, entries)}')
    for name in chosen or entries:
        try:
            entry = _Entry.model_validate(entries[name])
        except ValidationError as error:
            raise InputError(f"{path}: {name}: {explain(error, _Entry)}") from None
        if (entry.disabled or not entry.enabled) and not chosen:
            imported.notes.append(f"{name} is left out, as it is disabled.")
        elif entry.type == "sse":
            imported.notes.append(f"{name} is left out: it speaks SSE, and not streamable HTTP.")
        elif bool(entry.command) == bool(entry.url):
            raise InputError(f'{path}: {name}: give it either a "command" or a "url".')
        else:
            imported.servers[name] = _Translation(name, path, folder, imported).table(entry)
            if entry.enabled_tools is not None or entry.disabled_tools:
                imported.notes.append(f"Your agent hides some tools of {name}. Here all are shown.")
    if not imported.servers:
        raise InputError(" ".join([f"{path}: no server can be used.", *imported.notes]))
    return imported


def _entries(path: Path) -> dict[str, Any]:
    if path.suffix.lower() == ".toml":
        data = read_toml(path)
    else:
        data = parse_json(read_text(path, "the agent's config"), path)
    match data:
        case {"mcpServers": {**found}} | {"mcp_servers": {**found}} | {"servers": {**found}} if (
            found
        ):
            return {str(name): entry for name, entry in found.items()}
        case {**bare} if bare and all(
            isinstance(e, dict) and e.keys() & {"command", "url"} for e in bare.values()
        ):
            return {str(name): entry for name, entry in bare.items()}
    raise InputError(f'{path}: it has no "mcpServers" or [mcp_servers]. Give a config that has.')


@dataclass
class _Translation:
    server: str
    path: Path
    folder: Path
    imported: Imported

    def table(self, entry: _Entry) -> dict[str, Any]:
        env = {
            key: self._value(key, str(v).lower() if isinstance(v, bool) else v)
            for key, v in entry.env.items()
        }
        env |= {key: f"${{{key}}}" for key in entry.env_vars}
        headers = {key: self._header(key, value) for key, value in entry.headers.items()}
        headers |= {key: f"${{{variable}}}" for key, variable in entry.env_http_headers.items()}
        if entry.bearer_token_env_var:
            headers["Authorization"] = f"Bearer ${{{entry.bearer_token_env_var}}}"
        table = {
            "command": entry.command and [self._ours(entry.command), *self._arguments(entry.args)],
            "url": entry.url and self._value(f"{self.server}_url", entry.url, by_name=False),
            "cwd": entry.command and self._start_folder(entry),
            "env": env,
            "headers": headers,
        }
        return {key: value for key, value in table.items() if value}

    @property
    def _home(self) -> Path:
        """The project that the file belongs to."""
        parent = self.path.resolve().parent
        return parent.parent if parent.name in (".vscode", ".cursor", ".codex") else parent

    def _start_folder(self, entry: _Entry) -> str | None:
        words = [entry.command or "", *entry.args]
        relative = (w for w in words if w and not Path(w).is_absolute())
        if not (entry.cwd or any(os.path.lexists(self._home / word) for word in relative)):
            return None
        there = os.path.relpath(
            self._home / Path(self._ours(entry.cwd or "")).expanduser(), self.folder.resolve()
        )
        return None if there == "." else there

    def _ours(self, text: str) -> str:
        """With VS Code's variables as we write them."""

        def variable(found: re.Match[str]) -> str:
            return (
                "${"
                + (found[2] if found[1] == "env" else re.sub(r"\W", "_", found[2]).upper())
                + "}"
            )

        text = text.replace("${workspaceFolder}", str(self._home)).replace("${userHome}", "${HOME}")
        return re.sub(r"\$\{(env|input):([^}]+)\}", variable, text)

    def _value(self, name: str, written: str, by_name: bool = True, variable: str = "") -> str:
        value = self._ours(written)
        is_path = value.startswith(("/", "./", "../", "~/")) and os.path.lexists(self._home / value)
        # A reference gives nothing away, but its default and the text around it may.
        open_ = VARIABLE.sub(lambda found: found[2] or "", value).removeprefix("Bearer ")
        is_setting = open_.lower() in ("", "true", "false", "none") or (
            open_.isdigit() and "pass" not in name.lower()
        )
        is_secret = _LOOKS_SECRET.search(open_) or (by_name and SECRET_NAME.search(name))
        if is_path or is_setting or not is_secret:
            return value
        whole = filled_in(value)
        return self.imported.hide(whole, variable or name)

    def _header(self, name: str, written: str) -> str:
        value = self._ours(written)
        if name.lower() in _PLAIN_HEADERS or VARIABLE.search(value) or not value:
            return self._value(name, value, by_name=False, variable=f"{self.server}_{name}")
        scheme = "Bearer " if value.startswith("Bearer ") else ""
        suffix = "token" if scheme else name
        return scheme + self.imported.hide(value.removeprefix(scheme), f"{self.server}_{suffix}")

    def _arguments(self, words: list[str]) -> list[str]:
        found = []
        for before, word in zip(["", *words], words, strict=False):
            flag = (
                before if before.startswith("-") and "=" not in before and word[:1] != "-" else ""
            )
            name, sign, value = (
                pair.groups()
                if (pair := _PAIR.fullmatch(word)) and not SECRET_NAME.search(flag)
                else ("", "", word)
            )
            variable = f"{self.server}_{name or flag or 'secret'}"
            found.append(name + sign + self._value(name or flag, value, variable=variable))
        return found
