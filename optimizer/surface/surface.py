"""All that the agent is told."""

import re
from dataclasses import dataclass, field
from typing import Any

Tool = dict[str, Any]
"""A tool as MCP's `tools/list` has it on the wire."""


@dataclass(frozen=True)
class Surface:
    tools: tuple[Tool, ...]
    system_prompt: str = ""
    server_instructions: dict[str, str] = field(default_factory=dict)
    """By server. Every server has an entry, which is empty when it says nothing."""
    skills: dict[str, str] = field(default_factory=dict)
    skill_headers: dict[str, str] = field(default_factory=dict)
    """Their front matter. It is how a harness finds a skill, so it stays, as a tool's name does."""

    @property
    def instructions(self) -> str:
        """What the servers say about themselves, as one text."""
        return "\n\n".join(filter(None, self.server_instructions.values()))

    @property
    def skill_files(self) -> dict[str, str]:
        return {name: self.skill_headers.get(name, "") + text for name, text in self.skills.items()}


def name_in_words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name)
    return " ".join(re.split(r"[\W_]+", spaced)).strip().lower() or name


def estimate_tokens(text: str) -> int:
    """An estimate at four bytes a token. Costs come from reported usage, never from this."""
    return -(-len(text.strip().encode(errors="replace")) // 4)
