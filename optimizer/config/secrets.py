"""Finds a config's secrets, and redacts them from what is stored, reported or logged."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote, unquote

from optimizer.config.registry import PROVIDERS
from optimizer.config.tables import VARIABLE, Config

SECRET_NAME = re.compile(r"token|key|secret|passw|pass(?![a-z])|pwd|auth|cookie|credential", re.I)
HIDDEN = "…"
# Shorter values are settings such as "1", or a filler for a server that takes no key.
_MIN_LENGTH, _MIN_LENGTH_IF_NAMED = 8, 5
_IN_A_URL = re.compile(rf"://[^/:@\s]*:([^/@\s]+)@|(?:{SECRET_NAME.pattern})=([^&\s]+)", re.I)
_SCHEMES = {"bearer", "basic", "token"}


class Secrets:
    def __init__(self, values: Iterable[str]) -> None:
        forms = {f for v in values for f in (v, json.dumps(v)[1:-1], quote(v, safe=""), unquote(v))}
        longest_first = sorted(forms, key=lambda form: (-len(form), form))
        self._pattern = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")

    @classmethod
    def of(cls, config: Config) -> "Secrets":
        """Returns the providers' keys, and the value of each `env`, `headers` and `${…}`."""
        keys = (os.environ.get(one.key_variable, "").strip() for one in PROVIDERS.values())
        named = (part for pair in _named_values(config) for part in _parts(*pair))
        return cls([*named, *(key for key in keys if len(key) >= _MIN_LENGTH)])

    @classmethod
    def credentials_of(cls, config: Config) -> "Secrets":
        """Returns only the values named like secrets. Others may be a path or a time zone."""
        named = (pair for pair in _named_values(config) if SECRET_NAME.search(pair[0]))
        return cls(part for pair in named for part in _parts(*pair) if len(part) >= _MIN_LENGTH)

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


def expand_or_empty(text: str) -> str:
    """Fills in `${NAME}` like `Config.expand`, but treats an unset variable as empty."""
    return VARIABLE.sub(lambda found: os.environ.get(found[1]) or found[2] or "", text)


def _named_values(config: Config) -> Iterator[tuple[str, str]]:
    """Yields the name and value of each setting that could hold a secret."""
    agents = [*config.agents.values(), *filter(None, [config.agent])]
    servers = config.servers.values()
    tables = [table for s in servers for table in (s.env, s.headers)]
    tables += [env for agent in agents if isinstance(env := agent.options.get("env"), dict)]
    written = [(name, str(value)) for table in tables for name, value in table.items()]
    words = [word for s in servers for word in (s.url, *(s.command or ()), *(s.reset or ()))]
    words += [word for agent in agents for word in agent.command or ()]
    words += [model.base_url for model in (*agents, config.proposer, config.judge) if model]
    for name, text in [*written, *((None, word) for word in words if word)]:
        for variable, _ in VARIABLE.findall(text):
            yield variable, os.environ.get(variable, "")
        value = expand_or_empty(text)
        yield from (("password", "".join(found)) for found in _IN_A_URL.findall(value))
        if name:
            yield name, value


def _parts(name: str, value: str) -> set[str]:
    """Returns the value and its words, as a server may echo "Bearer abc…" or only the token."""
    if not SECRET_NAME.search(name):
        return {part for part in (value, *value.split()) if len(part) >= _MIN_LENGTH}
    words = (word for word in (value, *value.split()) if word.lower() not in _SCHEMES)
    return {word for word in words if len(word) >= _MIN_LENGTH_IF_NAMED}
