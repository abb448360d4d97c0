"""The proposer model: it matches ideas to a cluster and puts them into few words."""

import json
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from optimizer.ideas.idea import Idea
from optimizer.search.clusters import Cluster
from optimizer.search.state import Refusal
from optimizer.surface.surface import Tool
from optimizer.templates import Prompts
from optimizer.trace import Trace

Ask = Callable[[str], Awaitable[str]]
"""Sends a prompt to the model, or finds its reply in the store."""

DRAFTS = 3
MAX_WORDS = 40  # Every word is paid for on every turn.
_EXAMPLES, _CALLS, _TOOLS, _EXCERPT = 3, 8, 4, 500
_LIST_MARK = re.compile(r"^\s*(?:[-*•]|\d+[.)])\s+")


class Proposer:
    def __init__(self, ask: Ask, prompts: Prompts, tools: Mapping[str, Tool]) -> None:
        """`tools` are stripped, so that the model cannot just copy the original text."""
        self._ask = ask
        self._prompts = prompts
        self._tools = tools

    async def match(self, cluster: Cluster, ideas: Sequence[Idea], most: int) -> list[Idea]:
        """The ideas that the model names for this cluster, in its order, and then the others."""
        if len(ideas) <= most:
            return list(ideas)
        reply = await self._ask(self._render("match", cluster, ideas=ideas, most=most))

        def mentioned_at(idea: Idea) -> int:
            mention = re.search(rf"(?<![\w/-]){re.escape(idea.name)}(?![\w/-])", reply)
            return mention.start() if mention else len(reply)

        return sorted(ideas, key=mentioned_at)

    async def draft(
        self, cluster: Cluster, idea: Idea, target: str, refusals: Sequence[Refusal]
    ) -> list[str]:
        """Short wordings of the idea for this cluster, the best first."""
        refused = [{"text": e.text, "reason": r.reason} for r in refusals for e in r.edits]
        values = {"idea": idea, "target": target, "refused": refused}
        prompt = self._render("draft", cluster, drafts=DRAFTS, max_words=MAX_WORDS, **values)
        return wordings(await self._ask(prompt))[:DRAFTS]

    def _render(self, name: str, cluster: Cluster, **values: object) -> str:
        examples = [
            {
                "question": r.goal.case.question[:_EXCERPT],
                "failing": _brief(r.failing),
                "passing": _brief(r.passing),
            }
            for r in cluster.regressions[:_EXAMPLES]
        ]
        tools = [self._tools[tool] for tool in cluster.tools[:_TOOLS] if tool in self._tools]
        evidence = {
            "symptom": str(cluster.symptom),
            "tools": _as_data(tools),
            "traces": _as_data(examples),
        }
        return self._prompts.render(name, **evidence, **values)


def wordings(reply: str) -> list[str]:
    """One a line, less any list marks, quotes, preamble and overlong ones."""
    lines = [_LIST_MARK.sub("", line).strip() for line in reply.splitlines()]
    lines = [line[1:-1] if re.fullmatch(r'"[^"]*"', line) else line for line in lines]
    return [
        line
        for line in dict.fromkeys(lines)
        if 1 < len(line.split()) <= MAX_WORDS
        and not line.endswith(":")
        and not line.startswith(("```", "NONE"))
    ]


def _as_data(value: object) -> str:
    """JSON without "<", so that a tool result cannot close the tag that marks it as data."""
    return json.dumps(value, ensure_ascii=False).replace("<", "\\u003c")


def _brief(trace: Trace | None) -> dict[str, Any] | None:
    if trace is None:
        return None
    calls = [
        {
            "tool": call.tool,
            "arguments": json.dumps(call.arguments, ensure_ascii=False)[:_EXCERPT],
            "error" if call.is_error else "result": call.result[:_EXCERPT],
        }
        for call in trace.calls[:_CALLS]
    ]
    return {"calls": calls, "ending": trace.ending, "answer": (trace.answer or "")[:_EXCERPT]}
