"""An agent of the OpenAI Agents SDK. `pip install openai-agents`."""

from agents import (
    Agent,
    FunctionTool,
    MaxTurnsExceeded,
    OpenAIResponsesModel,
    RunConfig,
    Runner,
)
from openai import AsyncOpenAI

from stripback import Task, Tool

SETTINGS = RunConfig(
    tracing_disabled=True,
    # Without this a made-up tool name would count as a crash, and not against the candidate.
    tool_not_found_behavior="return_error_to_model",
)


def as_function_tool(tool: Tool) -> FunctionTool:
    """Also for the tools that `stripback.load(…).tools(…)` gives."""
    return FunctionTool(
        name=tool.name,
        description=tool.description,
        params_json_schema=tool.parameters,
        on_invoke_tool=lambda _context, arguments: tool.call(arguments),
        strict_json_schema=False,  # Strict mode would make every parameter required.
    )


async def answer(task: Task) -> dict[str, object]:
    async with AsyncOpenAI(base_url=task.base_url) as client:
        agent = Agent(
            name="assistant",
            instructions=task.prompt or None,
            model=OpenAIResponsesModel(task.model, client),
            tools=[as_function_tool(tool) for tool in task.tools],
        )
        try:
            run = await Runner.run(
                agent, task.question, max_turns=task.max_turns, run_config=SETTINGS
            )
        except MaxTurnsExceeded as stop:
            return {"answer": None, "usage": [reply.usage for reply in stop.run_data.raw_responses]}
    return {"answer": run.final_output, "usage": [reply.usage for reply in run.raw_responses]}
