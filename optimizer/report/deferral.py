"""What a report says of putting tools behind a search, as one decision."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator

from optimizer.errors import some
from optimizer.report.wording import cost, count
from optimizer.runs.folder import RunFolder
from optimizer.runs.result import Result
from optimizer.search.result_types import Deferral, Point, WhyLoaded
from optimizer.shaping.registry import actions_of
from optimizer.shaping.shaper import Shaper
from optimizer.surface.edits import DEFERRAL, Edit
from optimizer.surface.surface import Tool
from optimizer.tool_search.claude_code import LONGEST_DESCRIPTION
from optimizer.tool_search.index import ALWAYS_LOAD

COLUMNS = ["point", "score", "cost per task", "extra turns", "text and tools"]
MEASURED = "These points of the frontier come from one trial of a sample of the search cases."
OWN_SEARCH = (
    "A client that can defer tools by itself needs no proxy. Its search is not the one that was "
    "measured: to measure that, set agent.defer_tools = true and make a new run."
)
_WHY: dict[WhyLoaded, str] = {
    "used": "the cases use them",
    "not_found": "a search would miss them",
    "pinned": "the config, a reviewer or the server says so",
}


def shipped(run: RunFolder) -> Deferral | None:
    return _chosen(run.result) if any(e.origin == DEFERRAL for e in run.selection.edits) else None


def points(result: Result) -> list[tuple[Point, Deferral]]:
    every = result.frontier.points if result.frontier else ()
    return [(point, point.deferral) for point in every if point.deferral]


def offered(result: Result) -> tuple[Point, Deferral] | None:
    """Returns the best point that defers tools, unless one has had its check."""
    frontier = result.frontier
    if not frontier or _chosen(result):
        return None
    return next((one for one in points(result) if one[0].number == frontier.deferring), None)


def label(deferral: Deferral) -> str:
    text = "stripped text" if deferral.is_stripped else "original text"
    counts = f"{len(deferral.loaded):,} loaded, {deferral.deferred:,} deferred"
    return f"{text}, {counts} and {deferral.shown.in_words}"


def rows(result: Result) -> Iterator[list[str]]:
    for point, one in points(result):
        is_best = result.frontier and point.number == result.frontier.deferring
        figures = [f"{point.score:.0%}", cost(point), f"{one.extra_turns:+z.1f}"]
        yield [str(point.number), *figures, label(one) + " (the best of these)" * bool(is_best)]


def offer(run: RunFolder, folder: str) -> Iterator[tuple[str, str]]:
    """Yields lines for the first screen, each with its command or none."""
    result = run.result
    if found := offered(result):
        point, one = found
        now = result.optimized.cost / (result.original.cost or 1)
        is_current = run.state.is_from_the_run and run.state.status == "improved"
        beside = f", where this change saves {1 - now:.0%}" * is_current
        cache = f"{result.cache}-cache " * result.is_priced
        yield (
            f"Putting {count(one.deferred, 'tool')} behind a search would take about "
            f"{1 - one.cost_share:.0%} off the original's {cache}cost{beside}. It changed the "
            f"score of {count(one.cases, 'case')} by {100 * one.score_change:+z.0f} points, and "
            "needs a proxy or a client's own tool search. It has had no check. To check it:",
            f"stripback run --out {folder} --point {point.number}",
        )
    elif points(result) and not _chosen(result):
        searched = any(one.searches for _, one in points(result))
        why = "it did not seem both safe and cheaper" if searched else "the agent never searched"
        yield f"Putting tools behind a search was tried, but {why}. The report has the figures.", ""


def decision(run: RunFolder) -> Iterator[str]:
    if not (one := shipped(run)):
        return
    yield (
        f"Puts {count(one.deferred, 'tool')} behind a search, {one.shown.in_words}. "
        f"That adds {one.extra_turns:z.1f} turns to a task."
    )
    by_reason = defaultdict(list)
    for name, why in one.loaded.items():
        by_reason[why].append(name)
    for why, names in by_reason.items():
        yield f"These stay loaded, as {_WHY[why]}: {some(names, 8)}."
    if one.with_rules:
        yield f"The search tool's description says when to call {some(one.with_rules, 8)}."


def added_tools(run: RunFolder) -> list[Tool]:
    """Returns the tools with which the agent finds and calls the deferred ones."""
    if not (shipped(run) and run.record.proxy):
        return []
    tools, read_only = run.outline.render(run.selection).tools, run.record.proxy.read_only

    def listed(edits: Iterable[Edit]) -> list[Tool]:
        return [*Shaper(tools, actions_of(edits), read_only).tools]

    others = listed(edit for edit in run.selection.edits if edit.origin != DEFERRAL)
    names = {tool["name"] for tool in others}
    return [tool for tool in listed(run.selection.edits) if tool["name"] not in names]


def limits(run: RunFolder) -> Iterator[str]:
    if not (one := shipped(run)):
        return
    if one.untested:
        is_listed = one.shown.listing != "none"
        how = "Each is listed" if is_listed else "A search for its name in words finds each"
        yield (
            f"No case uses {one.untested:,} of the deferred tools. {how}, but nothing shows that "
            "the agent would look for it."
        )
    longest = max((len(tool["description"]) for tool in added_tools(run)), default=0)
    if longest > LONGEST_DESCRIPTION:
        yield (
            f"The search tool's description has {longest:,} characters. Claude Code reads only "
            f"{LONGEST_DESCRIPTION:,}, and other clients may cut it too."
        )
    yield (
        "A deferred tool's full text is read only if the agent asks for it, and a client's "
        'permissions see only the call tools. search.pin = ["tool:NAME"] keeps a tool loaded.'
    )


def client_settings(run: RunFolder) -> dict[str, str]:
    """By client that can defer by itself, its lines of config for the chosen or offered point."""
    found = offered(run.result)
    if not (one := shipped(run) or (found and found[1])):
        return {}
    # Their searches list no rules, so a tool that has one stays loaded.
    loaded = [*one.loaded, *one.with_rules]
    servers = [*run.record.surface.server_instructions] or ["main"]
    server = servers[0] if len(servers) == 1 else "NAME"
    toolset = {
        "type": "mcp_toolset",
        "mcp_server_name": server,
        "default_config": {"defer_loading": True},
        "configs": {name: {"defer_loading": False} for name in loaded},
    }
    search = {"type": "tool_search_tool_bm25_20251119", "name": "tool_search_tool_bm25"}
    names = f"loaded = {json.dumps(loaded)}\n"
    marked = 'tools = [tool | {"defer_loading": tool["name"] not in loaded} for tool in tools]\n'
    meta = (
        f'\n# In the server, for {", ".join(loaded)}:\n"_meta": {json.dumps({ALWAYS_LOAD: True})}'
    )
    return {
        "Anthropic API, with your own tools": f"{names}{marked}tools.append({json.dumps(search)})",
        "Anthropic API, with the MCP connector": f'"tools": {json.dumps([search, toolset])}',
        "OpenAI Responses API": f'{names}{marked}tools.append({{"type": "tool_search"}})',
        "Claude Code, which defers by default": "ENABLE_TOOL_SEARCH=true" + meta * bool(loaded),
        "Codex, which defers all of a server's tools by default": (
            f"[mcp_servers.{json.dumps(server)}]\nomit_tools_from = []"
        ),
    }


def _chosen(result: Result) -> Deferral | None:
    number = result.frontier and result.frontier.chosen
    return next((one for point, one in points(result) if point.number == number), None)
