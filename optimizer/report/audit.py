"""An audit's result, as JSON and as text. Within a format, keys are only ever added."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

from pydantic import BaseModel

from optimizer.errors import one_line
from optimizer.report.wording import count
from optimizer.shaping.json_data import compact

FORMAT = 1
EXCERPT = 200


class Example(BaseModel):
    arguments: dict[str, Any]
    result: str
    """Its start."""


class Finding(BaseModel):
    rule: str
    tool: str
    why: str
    fix: str
    hits: int
    results: int
    tokens: int
    """Wasted or misleading tokens over all hits, estimated."""
    example: Example
    idea: str | None
    """The path of the idea file, where an edit can make the fix."""


class Audit(BaseModel):
    format: int = FORMAT
    findings: list[Finding]
    results: int
    tools: int
    skipped: list[str]
    """Tools whose calls were not made, as they may change data."""


def lines(audit: Audit) -> Iterator[tuple[str, str]]:
    """Yields each line of text with its style."""
    for tool, group in groupby(audit.findings, key=lambda finding: finding.tool):
        findings = list(group)
        yield f"{tool}: {count(sum(f.tokens for f in findings), 'token')} affected", "bold"
        for found in findings:
            share = f"{found.hits:,} of {count(found.results, 'result')}"
            yield f"  {found.rule} ({share}, {count(found.tokens, 'token')}): {found.why}", "yellow"
            asked = one_line(compact(found.example.arguments), EXCERPT // 2)
            result = " ".join(found.example.result.split()) or "nothing"
            yield f"    Example: {asked} gave {result}", ""
            yield f"    Fix: {found.fix}", ""
            if found.idea:
                yield f"    Idea: {found.idea}", ""
        yield "", ""
    checked = f"{count(audit.results, 'result')} of {count(audit.tools, 'tool')}"
    yield f"{count(len(audit.findings), 'finding')} in {checked}. Tokens are estimates.", "bold"
    if any(finding.idea for finding in audit.findings):
        yield "To accept an idea, move it to your ideas folder. The next run tries it.", ""
