"""Running every rule over some results, and turning what it finds into ideas."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from optimizer.audit.rule import Context, Hit, Rule, Sample
from optimizer.audit.rules import ambiguous_results, error_messages, wasted_tokens
from optimizer.files import digest
from optimizer.ideas.idea import FrontMatter, Idea

RULES = [*wasted_tokens.RULES, *ambiguous_results.RULES, *error_messages.RULES]


@dataclass(frozen=True)
class Finding:
    rule: Rule
    tool: str
    hits: int
    results: int
    """All of this tool's."""
    tokens: int
    """At stake, over all hits."""
    example: Sample
    worst: Hit
    """That of the example."""

    def idea(self, read_only: Collection[str] | None = None) -> Idea | None:
        """`read_only` is None when it is not known which tools only read."""
        edit = self.worst.edit
        may_write = read_only is not None and self.tool not in read_only
        if not edit or (edit["kind"] == "limit" and may_write):  # Paging calls the tool again.
            return None
        front = {"tools": [self.tool], "when": self.worst.why, "edit": edit}
        plain = re.sub(r"[^\w-]", "_", self.tool, flags=re.A)[:80]
        name = f"{self.rule.name}-{plain}" + (
            f"-{digest(self.tool)[:6]}" if plain != self.tool else ""
        )
        given = FrontMatter.model_validate(front | {"settings": self.worst.settings})
        return Idea(name, given, f"The audit found {self.rule.name}. {self.rule.fix}")


def audit(context: Context) -> list[Finding]:
    """By tool, and the most tokens at stake first."""
    results = Counter(sample.tool for sample in context.samples)
    distinct: dict[str, list[Sample]] = defaultdict(list)
    for sample in context.samples:
        distinct[repr(sample)].append(sample)
    hits: dict[tuple[str, Rule], list[tuple[Sample, Hit]]] = defaultdict(list)
    for sample, *same in distinct.values():
        for rule in RULES:
            if rule.on_errors == sample.failed and (hit := rule.check(sample, context)):
                hits[sample.tool, rule] += [(sample, hit)] * (1 + len(same))
    findings = [
        Finding(
            rule,
            tool,
            len(found),
            results[tool],
            sum(hit.tokens for _, hit in found),
            *max(found, key=lambda pair: (pair[1].edit is not None, pair[1].tokens)),
        )
        for (tool, rule), found in hits.items()
    ]
    by_tool = Counter[str]()
    for finding in findings:
        by_tool[finding.tool] += finding.tokens
    return sorted(findings, key=lambda f: (-by_tool[f.tool], f.tool, -f.tokens))
