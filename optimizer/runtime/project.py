"""Opens a config's servers, and builds the surface from them and from its prompt files."""

import re
from collections.abc import AsyncIterator, Collection
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass

from optimizer.config import Config, ServerConfig
from optimizer.conversations.conversation import Sample
from optimizer.errors import some
from optimizer.files import read_text
from optimizer.servers.edited_tools import EditedTools
from optimizer.servers.server import Server
from optimizer.servers.tool_file import Listing, checked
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
    sample: Sample | None = None
    """The traces that the tools were read from, where there is no server."""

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
    sample = (
        read_sample(config) if config.eval and config.eval.traces and not config.servers else None
    )
    async with (
        nullcontext(_recorded_tools(config, sample)) if sample else open_toolbox(config) as toolbox
    ):
        instructions = {server.name: server.listing.instructions for server in toolbox.servers}
        surface = Surface(toolbox.tools, system_prompt, instructions, bodies, headers)
        yield Project(config, toolbox, Outline(surface), sample)


def usual_steps(cases: int) -> int:
    """Beside cases, most steps are replayed only once, so many more can be afforded."""
    return max(100, 8 * cases)


def read_sample(config: Config, tools: Collection[str] | None = None, cases: int = 0) -> Sample:
    """`cases` is the number of whole tasks that the verdict will be on."""
    from optimizer.conversations.sampling import sample_steps

    settings = config.need_eval()
    assert settings.traces
    return sample_steps(
        settings.traces, settings.steps or usual_steps(cases), config.search.seed, tools
    )


def _recorded_tools(config: Config, sample: Sample) -> Toolbox:
    path = config.need_eval().traces
    fix = 'Add [servers.main], with tools = "tools.json" or the server\'s command or url.'
    if sample.personal_tools and not config.need_eval().share_traces:
        problem = f"{path} records {some(sample.personal_tools)} in many forms"
        risk = "which may hold customers' data, and the tools are shown in the report"
        raise config.error("eval.traces", f"{problem}, {risk}.\n{fix}")
    if not sample.tools:
        raise config.error("eval.traces", f"{path} does not record the tools. {fix}")
    settings, listing = ServerConfig(tools=path), checked(Listing(sample.tools), str(path))
    config = config.model_copy(update={"servers": {"main": settings}})
    return Toolbox([Server("main", settings, listing, None)], config, AsyncExitStack())


def _skills(config: Config) -> dict[str, str]:
    skills = {}
    for name, file in config.any_agent.skill_files if config.any_agent else ():
        if name in skills:
            raise config.error("agent.skills", f'two skills are named "{name}". Rename one.')
        skills[name] = read_text(file, "the skill")
    return skills
