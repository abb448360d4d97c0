"""`stripback strip`: names and schemas, and what the rest weighs."""

from collections import Counter
from dataclasses import dataclass

from optimizer.config import Config
from optimizer.jobs.project import open_project
from optimizer.surface.edits import BARE
from optimizer.surface.surface import Tool, estimate_tokens


@dataclass(frozen=True)
class Stripped:
    tools: tuple[Tool, ...]
    tokens: Counter[str]
    """Removed, by `tool:NAME` (with its parameters), `system`, `server` or `skill:NAME`."""
    blocked: list[str]


async def strip(config: Config) -> Stripped:
    async with open_project(config) as project:
        tokens: Counter[str] = Counter()
        for instruction in project.outline.instructions:
            for place in instruction.places:
                tokens[place.owner] += estimate_tokens(instruction.text)
        return Stripped(project.outline.render(BARE).tools, tokens, project.toolbox.blocked)
