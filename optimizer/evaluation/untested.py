"""The tools and parameters that an eval does not test."""

from collections import defaultdict
from collections.abc import Iterable

from pydantic import BaseModel

from optimizer.evals.cases import Case
from optimizer.surface.held_text import Coverage
from optimizer.surface.stripping import Outline


class Untested(BaseModel):
    tools: list[str]
    """No search case called or expects them."""
    parameters: dict[str, list[str]]
    """For each other tool, the optional parameters that no case passed."""
    arguments: list[str] = []
    """Tools that cases expect by name alone, so that a wrong argument would pass."""

    @property
    def parameter_names(self) -> list[str]:
        return [f"{tool}.{name}" for tool, names in self.parameters.items() for name in names]


def untested_of(outline: Outline, coverage: Coverage, cases: Iterable[Case] = ()) -> Untested:
    parameters: dict[str, dict[str, None]] = defaultdict(dict)
    untouched = coverage.untouched(outline)
    for place in outline.slots:
        if place in untouched and place.tool in coverage.paths:
            parameters[str(place.tool)][place.target.removeprefix(f"param:{place.tool}.")] = None
    by_name, with_more = set[str](), set[str]()
    for case in cases:
        if case.needs_answer:
            continue
        for call in case.calls or ():
            (with_more if call.arguments else by_name).add(call.tool)
    return Untested(
        tools=[name for name in outline.tools if name not in coverage.paths],
        parameters={tool: [*names] for tool, names in parameters.items()},
        arguments=[
            name
            for name, tool in outline.tools.items()
            if name in by_name - with_more and name in coverage.paths
            if tool["inputSchema"].get("properties")
        ],
    )
