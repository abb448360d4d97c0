"""The surface: the system prompt, server instructions, skills and tools that an agent is given."""

import re
from dataclasses import dataclass, field
from typing import Any

Tool = dict[str, Any]
"""One entry of MCP's `tools/list`, as JSON."""
NO_SPACES = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
"""For a character class: Thai, Japanese, Chinese and Korean, in which words may touch."""


@dataclass(frozen=True)
class Surface:
    tools: tuple[Tool, ...]
    system_prompt: str = ""
    server_instructions: dict[str, str] = field(default_factory=dict)
    """By server. Every server has an entry, which is empty when it says nothing."""
    skills: dict[str, str] = field(default_factory=dict)
    skill_headers: dict[str, str] = field(default_factory=dict)
    """Each skill's front matter. A harness finds a skill by it, so it is never stripped."""

    @property
    def instructions(self) -> str:
        """The instructions of all servers, as one text."""
        return "\n\n".join(filter(None, self.server_instructions.values()))

    @property
    def skill_files(self) -> dict[str, str]:
        return {name: self.skill_headers.get(name, "") + text for name, text in self.skills.items()}


def name_in_words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name)
    return " ".join(re.split(r"[\W_]+", spaced)).strip().lower() or name


def estimate_tokens(text: str) -> int:
    """Assumes four bytes a token. Costs come from reported usage, never from this."""
    return -(-len(text.strip().encode(errors="replace")) // 4)
