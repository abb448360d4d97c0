"""What every agent is given and gives."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from optimizer.config import AgentConfig
from optimizer.evals.cases import Case
from optimizer.models.provider_tools import ProviderTools
from optimizer.servers.edited_tools import EditedTools
from optimizer.surface.edits import Candidate
from optimizer.surface.surface import Surface
from optimizer.templates import Prompts
from optimizer.trace import Trace


@dataclass(frozen=True)
class AgentSetup:
    """A candidate, as an agent gets it."""

    candidate: Candidate
    surface: Surface
    edited_tools: EditedTools

    @cached_property
    def provider_tools(self) -> ProviderTools:
        return ProviderTools(self.edited_tools.shaper.tools)


class Agent(Protocol):
    fingerprint: str
    """Of its code or its version, where the config does not say all."""

    async def attempt(self, setup: AgentSetup, case: Case) -> Trace:
        """Raises Outage for a passing fault, InputError or Incomplete for a lasting one."""


def prompt_for(surface: Surface, prompts: Prompts, settings: AgentConfig | None = None) -> str:
    """All of the surface's text that is not a tool's, after the agent's fixed prompt."""
    optimized = prompts.render(
        "agent",
        system_prompt=surface.system_prompt.strip(),
        instructions=surface.instructions.strip(),
        skills={name: text.strip() for name, text in surface.skills.items() if text.strip()},
    )
    return "\n\n".join(filter(None, [settings.fixed_prompt if settings else None, optimized]))
