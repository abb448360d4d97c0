"""Findability in words, for a run's first screen, `look` and `compare`."""

from collections.abc import Iterator, Sequence

from optimizer.runs.folder import RunFolder
from optimizer.tool_search.findings import Findability, losses

_TO_PROTECT = "To keep them findable, run with that harness and defer_tools = true."


def deferral_warning(run: RunFolder) -> Iterator[str]:
    """Names the tools that a client would lose in which the run was not measured."""
    lost = losses(run.result.findability, of_agents=False)
    if lost and run.reviewed_result.verdict == "improved":
        subject = "The run's own proposal" if run.is_altered else "It"
        start = f"{subject} does not hold where tools are loaded on demand:"
        yield " ".join([start, *lost, _TO_PROTECT])


def deferral_saving(run: RunFolder) -> Iterator[str]:
    found = run.result.findability
    strips_tools = any(place.tool for edit in run.removed for place in edit.places)
    if strips_tools and found and not any(one.is_agents for one in found):
        yield (
            "That is with every tool loaded, and not what a user of Claude Code or Codex saves: "
            "they send only the tools that a search finds."
        )


def compared(found: Sequence[Findability]) -> Iterator[str]:
    """An agent's own loss is left out, as the verdict's reason has it."""
    counts = (
        f"{one.client} {one.found_before:,} → {one.found_after:,} of {one.queries:,}"
        for one in found
    )
    yield f"Queries that find their tool, where tools are loaded on demand: {'; '.join(counts)}."
    yield from losses(found, of_agents=False)
