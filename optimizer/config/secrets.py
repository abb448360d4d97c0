"""The values that must not reach a store, a report or a log."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from optimizer.config import VARIABLE, Config

SECRET_NAME = re.compile(r"token|key|secret|passw|pass(?![a-z])|pwd|auth|cookie|credential", re.I)
KEY_VARIABLES = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY")
HIDDEN = "…"
# Shorter values are settings such as "1", or a filler for a server that takes no key.
_SHORTEST, _SHORTEST_BY_NAME = 8, 5
_IN_A_URL = re.compile(rf"://[^/:@\s]*:([^/@\s]+)@|(?:{SECRET_NAME.pattern})=([^&\s]+)", re.I)
_SCHEMES = {"bearer", "basic", "token"}


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        forms = {f for v in values for f in (v, json.dumps(v)[1:-1], quote(v, safe=""), unquote(v))}
        longest_first = sorted(forms, key=lambda form: (-len(form), form))
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @classmethod
    def of(cls, config: Config) -> "Secrets":
        """The providers' keys, each `env` and `headers` value, and what `${…}` stands for."""
        keys = (os.environ.get(name, "").strip() for name in KEY_VARIABLES)
        named = (part for pair in _settings(config) for part in _parts(*pair))
        return cls([*named, *(key for key in keys if len(key) >= _SHORTEST)])

    @classmethod
    def credentials_of(cls, config: Config) -> "Secrets":
        """Only those that are named as secrets. Others may be a path or a time zone."""
        named = (pair for pair in _settings(config) if SECRET_NAME.search(pair[0]))
        return cls(part for pair in named for part in _parts(*pair) if len(part) >= _SHORTEST)

    def occur_in(self, text: str) -> bool:
        return bool(self._pattern.search(text))

    def in_text(self, text: str) -> str:
        return self._pattern.sub(HIDDEN, text)

    def in_data(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self.in_data(inner) for key, inner in value.items()}
        if isinstance(value, list):
            return [*map(self.in_data, value)]
        return self.in_text(value) if isinstance(value, str) else value


def filled_in(text: str) -> str:
    """Unlike `Config.expand`, it takes a variable that is not set as empty."""
    return VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[2] or "", text)


def _settings(config: Config) -> Iterator[tuple[str, str]]:
    """Names and values."""
    agents = [*config.agents.values(), *filter(None, [config.agent])]
    tables = [table for s in config.servers.values() for table in (s.env, s.headers)]
    tables += [env for agent in agents if isinstance(env := agent.options.get("env"), dict)]
    written = [(name, str(value)) for table in tables for name, value in table.items()]
    words = [
        w for s in config.servers.values() for w in (s.url, *(s.command or ()), *(s.reset or ()))
    ]
    words += [word for agent in agents for word in agent.command or ()]
    words += [model.base_url for model in (*agents, config.proposer, config.judge) if model]
    for name, text in [*written, *((None, word) for word in words if word)]:
        yield from (
            (variable, os.environ.get(variable, "")) for variable, _ in VARIABLE.findall(text)
        )
        value = filled_in(text)
        yield from (("password", "".join(found)) for found in _IN_A_URL.findall(value))
        if name:
            yield name, value


def _parts(name: str, value: str) -> set[str]:
    """A header such as "Bearer abc…" is echoed whole, or as its token alone."""
    if not SECRET_NAME.search(name):
        return {part for part in (value, *value.split()) if len(part) >= _SHORTEST}
    words = (word for word in (value, *value.split()) if word.lower() not in _SCHEMES)
    return {word for word in words if len(word) >= _SHORTEST_BY_NAME}
