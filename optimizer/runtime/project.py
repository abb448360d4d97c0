"""Opens a config's servers, and builds the surface from them and from its prompt files."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from optimizer.config import Config
from optimizer.files import read_text
from optimizer.servers.edited_tools import EditedTools
from optimizer.servers.toolbox import Toolbox, open_toolbox
from optimizer.shaping.registry import actions_of
from optimizer.surface.edits import Candidate
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface

_HEADER = re.compile(r"---[ \t]*\r?\n(?:.*?\n)??---[ \t]*(?:\r?\n|\Z)", re.S)


@dataclass(frozen=True)
class Project:
    config: Config
    toolbox: Toolbox
    outline: Outline

    def edited_tools(self, candidate: Candidate, surface: Surface | None = None) -> EditedTools:
        """`surface` is the candidate's, if it has been rendered."""
        actions = actions_of(candidate.edits)
        tools = (surface or self.outline.render(candidate)).tools
        return EditedTools(
            self.toolbox.with_replacements(actions), tools, actions, self.toolbox.digests
        )


@asynccontextmanager
async def open_project(config: Config) -> AsyncIterator[Project]:
    prompt_file = config.any_agent and config.any_agent.system_prompt
    system_prompt = read_text(prompt_file, "the system prompt") if prompt_file else ""
    skills = _skills(config)
    headers = {name: found[0] for name, text in skills.items() if (found := _HEADER.match(text))}
    bodies = {name: text.removeprefix(headers.get(name, "")) for name, text in skills.items()}
    async with open_toolbox(config) as toolbox:
        instructions = {server.name: server.listing.instructions for server in toolbox.servers}
        surface = Surface(toolbox.tools, system_prompt, instructions, bodies, headers)
        yield Project(config, toolbox, Outline(surface))


def _skills(config: Config) -> dict[str, str]:
    skills = {}
    for name, file in config.any_agent.skill_files if config.any_agent else ():
        if name in skills:
            raise config.error("agent.skills", f'two skills are named "{name}". Rename one.')
        skills[name] = read_text(file, "the skill")
    return skills
