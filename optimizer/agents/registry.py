"""From an agent's settings to the agent. SDKs are slow to import, so only the one in use is."""

from collections.abc import Callable
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from optimizer.agents.builtin import BuiltinAgent
from optimizer.agents.protocol import Agent
from optimizer.models.provider_errors import Role
from optimizer.models.providers.registry import open_model
from optimizer.models.spending_meter import Meter
from optimizer.templates import Prompts

if TYPE_CHECKING:
    from optimizer.agents.harness import Harness


async def open_agent(
    role: Role, meter: Meter, prompts: Prompts, say: Callable[[str], None], stack: AsyncExitStack
) -> Agent:
    """Checks all that can be checked without a request. It lives as long as `stack`."""
    if role.agent.harness == "builtin" and not role.agent.is_own:
        model = open_model(role, meter, prompts, say)
        stack.push_async_callback(model.close)
        return BuiltinAgent(model, role.agent, prompts)

    from optimizer.servers.rollout_endpoints import open_loopback

    loopback = await stack.enter_async_context(open_loopback())
    if role.agent.is_own:
        from optimizer.agents.own_agent import OwnAgent

        return OwnAgent(role, meter, prompts, loopback)

    from optimizer.agents.harness import HarnessAgent

    agent = HarnessAgent(_harness(role), role, meter, prompts, loopback)
    stack.push_async_callback(agent.close)
    return agent


def _harness(role: Role) -> "Harness":
    extra = role.agent.harness.partition("-")[0]
    try:
        if extra == "claude":
            from optimizer.agents.claude import Claude

            return Claude(role)

        from optimizer.agents.codex import Codex

        return Codex(role)
    except ModuleNotFoundError as error:
        raise role.error(
            f"it needs {error.name}, which is not installed. "
            f'Install Stripback with its "{extra}" extra: pip install ".[{extra}]".',
            "harness",
        ) from None
