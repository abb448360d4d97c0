"""Runs every rule over tool results, and turns the findings into ideas."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from optimizer.audit.rule import Context, Hit, Rule, Sample
from optimizer.audit.rules.registry import RULES
from optimizer.files import digest
from optimizer.ideas.idea import FrontMatter, Idea


@dataclass(frozen=True)
class Finding:
    rule: Rule
    tool: str
    hits: int
    results: int
    """How many results of this tool were audited."""
    tokens: int
    """The sum over all hits."""
    example: Sample
    worst: Hit
    """The example's hit: one with an edit if there is any, and then the most tokens."""

    def idea(self, read_only: Collection[str] | None = None) -> Idea | None:
        """Returns the fix as an idea, if an edit can make it. `read_only` is None if unknown."""
        edit = self.worst.edit
        may_write = read_only is not None and self.tool not in read_only
        if not edit or (edit["kind"] == "limit" and may_write):  # Paging calls the tool again.
            return None
        safe_name = re.sub(r"[^\w-]", "_", self.tool, flags=re.A)[:80]
        if safe_name != self.tool:
            safe_name += f"-{digest(self.tool)[:6]}"
        fields = {"tools": [self.tool], "when": self.worst.why, "edit": edit}
        front_matter = FrontMatter.model_validate(fields | {"settings": self.worst.settings})
        body = f"The audit found {self.rule.name}. {self.rule.fix}"
        return Idea(f"{self.rule.name}-{safe_name}", front_matter, body)


def audit(context: Context) -> list[Finding]:
    """Returns the findings grouped by tool, with the most affected tokens first."""
    results = Counter(sample.tool for sample in context.samples)
    distinct: dict[str, list[Sample]] = defaultdict(list)
    for sample in context.samples:
        distinct[repr(sample)].append(sample)
    hits: dict[tuple[str, Rule], list[tuple[Sample, Hit]]] = defaultdict(list)
    for sample, *same in distinct.values():
        for rule in RULES:
            if rule.on_errors == sample.failed and (hit := rule.check(sample, context)):
                hits[sample.tool, rule] += [(sample, hit)] * (1 + len(same))
    findings, by_tool = [], Counter[str]()
    for (tool, rule), found in hits.items():
        tokens = sum(hit.tokens for _, hit in found)
        example, worst = max(found, key=lambda pair: (pair[1].edit is not None, pair[1].tokens))
        findings.append(Finding(rule, tool, len(found), results[tool], tokens, example, worst))
        by_tool[tool] += tokens
    return sorted(findings, key=lambda f: (-by_tool[f.tool], f.tool, -f.tokens))
