"""`stripback init`: a config, an empty file of cases, and the starter ideas."""

import json
import shutil
import tomllib
from pathlib import Path

from pydantic import ValidationError

from optimizer.config import CONFIG_NAME, Config
from optimizer.errors import InputError
from optimizer.files import shipped
from optimizer.validation import explain

_CONFIG = """\
[servers.main]
{origin}
{hints}
[agent]
model = {model}
# system_prompt = "prompt.md"

# [proposer]  # A model that puts ideas into words.
# model = {model}

[eval]
cases = "cases.jsonl"
trials = 3
holdout = 0.3

[search]
ideas = "ideas"

[budget]
rollouts = 2000
# usd = 50
"""
_READ_ONLY = '# read_only = ["search"]  # Tools to call although they have no readOnlyHint.\n'
_HINTS = {
    "command": '# env = { TOKEN = "${MY_TOKEN}" }\n' + _READ_ONLY,
    "url": '# headers = { Authorization = "Bearer ${MY_TOKEN}" }\n' + _READ_ONLY,
}


def init(folder: Path, origin: dict[str, str | list[str]], model: str) -> list[Path]:
    """`origin` has one of `command`, `url` and `tools`. Returns what was written."""
    path, cases, ideas = folder / CONFIG_NAME, folder / "cases.jsonl", folder / "ideas"
    if path.exists():
        raise InputError(f"{path}: exists already. Edit it, or use another --dir.")
    lines = "\n".join(f"{key} = {_toml(value)}" for key, value in origin.items())
    hints = "".join(_HINTS.get(key, "") for key in origin)
    text = _CONFIG.format(origin=lines, hints=hints, model=_toml(model))
    try:
        Config.model_validate(tomllib.loads(text))
    except ValidationError as error:
        raise InputError(explain(error, Config)) from None
    written = [path, *(new for new in (cases, ideas) if not new.exists())]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        if cases in written:
            cases.touch()
        if ideas in written:
            shutil.copytree(shipped("ideas"), ideas, copy_function=shutil.copyfile)
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write here ({error.strerror}). Use another --dir."
        ) from None
    return written


def _toml(value: str | list[str]) -> str:
    """JSON's strings and lists are TOML's too, but for the one character that TOML also escapes."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
