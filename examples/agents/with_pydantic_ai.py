"""An agent of pydantic-ai. `pip install "pydantic-ai-slim[openai]"`."""

import pydantic_ai
from openai import AsyncOpenAI
from pydantic_ai import Agent, RunUsage, UsageLimits
from pydantic_ai.exceptions import (
    ModelContextWindowExceededError,
    ToolRetriesExceeded,
    UsageLimitExceeded,
)
from pydantic_ai.models.openai import OpenAIResponsesModel
from pydantic_ai.providers.openai import OpenAIProvider

from stripback import Task, Tool

pydantic_ai.BANNER_ENABLED = False


def as_pydantic_tool(tool: Tool) -> pydantic_ai.Tool:
    """Also for the tools that `stripback.load(…).tools(…)` gives."""

    async def call(**arguments: object) -> str:
        return await tool.call(arguments)

    return pydantic_ai.Tool.from_schema(call, tool.name, tool.description, tool.parameters)


async def answer(task: Task) -> dict[str, object]:
    usage, limits = RunUsage(), UsageLimits(request_limit=task.max_turns)
    async with AsyncOpenAI(base_url=task.base_url) as client:
        agent = Agent(
            OpenAIResponsesModel(task.model, provider=OpenAIProvider(openai_client=client)),
            instructions=task.prompt or None,
            tools=[as_pydantic_tool(tool) for tool in task.tools],
        )
        try:
            run = await agent.run(task.question, usage=usage, usage_limits=limits)
        except (UsageLimitExceeded, ToolRetriesExceeded, ModelContextWindowExceededError):
            return {"answer": None, "usage": usage}  # The model's failures, not crashes.
    return {"answer": run.output, "usage": usage}
