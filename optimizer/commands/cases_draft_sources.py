"""Where drafts come from: a model that calls the real tools, or an agent's logs."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from optimizer.agents.builtin import BuiltinAgent
from optimizer.agents.protocol import AgentSetup
from optimizer.errors import Outage
from optimizer.evals.cases import Case
from optimizer.evals.cases_from_logs import cases_from_log
from optimizer.files import JSON
from optimizer.runtime.project import Project
from optimizer.runtime.session import Session
from optimizer.servers.toolbox import NOT_RUN
from optimizer.shaping.tool_result import ToolResult
from optimizer.surface.held_text import Coverage, Held

Record = dict[str, Any]
PARAMETERS_A_CASE = 2  # With more, a question stops sounding like a user's.
MAX_TURNS, QUESTIONS_SHOWN = 8, 10


@dataclass(frozen=True)
class Brief:
    tool: str
    parameters: tuple[str, ...] = ()


def briefs(project: Project, held: Sequence[Held], count: int) -> list[Brief]:
    """Plans `count` drafts, for the most untested tokens first, and then for each tool again."""
    outline, tokens = project.outline, defaultdict[str, dict[str | None, int]](dict)
    for one in (one for one in held if one.reason == "untested"):
        for place in one.instruction.places:
            at = outline.slots[place].position
            name = at.parameter[0] if at and at.optional and not at.defined else None
            own = tokens[str(place.tool)]
            own[name] = own.get(name, 0) + one.instruction.tokens // len(one.instruction.places)
    worth = {}
    for tool, own in tokens.items():
        names = sorted(filter(None, own), key=lambda name: -own[name])
        for start in range(0, len(names) or 1, PARAMETERS_A_CASE):
            some = tuple(names[start : start + PARAMETERS_A_CASE])
            tool_text = 0 if start else own.get(None, 0)
            worth[Brief(tool, some)] = sum(own[name] for name in some) + tool_text
    first = sorted(worth, key=lambda brief: -worth[brief])
    readers = [t for t in outline.tools if t in project.toolbox.read_only] or [*outline.tools]
    again = [Brief(tool) for tool in readers if project.config.search.optimizes(tool)]
    return [*first, *islice(cycle(again), count)][:count]


async def write(session: Session, brief: Brief, taken: Sequence[str]) -> Record | str:
    """Returns a draft, or why there is none. It runs only read-only tools, whatever the config."""
    project, model, prompts = session.project, session.models.proposer, session.models.prompts
    assert model
    toolbox, original = project.toolbox, project.outline.original
    not_run = ToolResult.from_text(NOT_RUN)
    edited_tools = project.edited_tools(original).with_canned_results(
        lambda tool, _: None if tool in toolbox.read_only else not_run
    )
    settings = project.config.need_agent().model_copy(update={"max_turns": MAX_TURNS})
    runs = brief.tool in toolbox.read_only and any(server.connection for server in toolbox.servers)
    prompt = prompts.render(
        "case",
        tool=brief.tool,
        parameters=brief.parameters,
        runs=runs,
        taken=taken[-QUESTIONS_SHOWN:],
    )
    setup = AgentSetup(original, project.outline.surface, edited_tools)
    session.budget.check()
    try:
        async with toolbox.after_reset():
            trace = await BuiltinAgent(model, settings, prompts).attempt(
                setup, Case(id="draft", question=prompt)
            )
    except Outage as outage:
        return str(outage)
    made = [call for call in trace.calls if call.tool == brief.tool and not call.is_error]
    if not made:
        return "the model made no call of it that worked"
    match _object_in(trace.answer or ""):
        case {"question": str(question), **rest} if not runs or rest.get("answer") is not None:
            passed = {
                k: v for k, v in made[-1].arguments.items() if k in brief.parameters or not runs
            }
            answer = {"answer": rest["answer"]} if runs else {}
            return {
                "question": question,
                **answer,
                "calls": [{"tool": brief.tool, "arguments": passed}],
            }
    return "the model did not end with a question and its answer"


def from_logs(
    project: Project, logs: Sequence[Path], covered: Coverage, taken: Sequence[str]
) -> list[Record]:
    """Returns drafts from logs, first those with tools or parameters that no case has."""
    tools, records, seen = project.outline.tools, [], {*taken}
    for record in (record for path in logs for record in cases_from_log(path)):
        for call in record["calls"]:
            if call["tool"] not in tools:  # A harness puts its server's name in front.
                call["tool"] = re.sub(r"^mcp__.+?__", "", call["tool"])
        is_ours = all(call["tool"] in tools for call in record["calls"])
        if is_ours and record["question"] not in seen:
            seen.add(record["question"])
            records.append(record)
    known = {(tool, path[:1]) for tool, paths in covered.paths.items() for path in paths}
    new, others = list[Record](), list[Record]()
    for record in records:
        touched = {
            (c["tool"], path)
            for c in record["calls"]
            for path in [(), *zip(c["arguments"], strict=True)]
        }
        (others if touched <= known else new).append(record)
        known |= touched
    return new + others


def _object_in(reply: str) -> Any:
    try:
        return JSON.raw_decode(reply, reply.index("{"))[0]
    except (ValueError, RecursionError):
        return None
