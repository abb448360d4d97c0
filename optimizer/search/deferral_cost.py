"""Estimates from the original's traces what a tool costs when it is loaded, and when deferred."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from statistics import fmean

from optimizer.models.prices import Price
from optimizer.shaping.json_data import size
from optimizer.surface.surface import Surface, Tool, estimate_tokens
from optimizer.tool_search.local import HITS
from optimizer.trace import Trace, Turn, Usage

_SEARCH_TOOLS, _QUERY = 150, 25  # Tokens: of the search and call tools, and of asking for a search.
_SUMMARY = 50  # Tokens.
_MAX_SCALE = 1.5  # Reported tokens per estimated one. The rest is a prompt that we do not see.
_STEP = 1000  # Tokens, over which the price of one is taken.


def _tokens(tools: Sequence[Tool]) -> dict[str, int]:
    """Counts only what a model is sent."""
    return {t["name"]: size([t["name"], t.get("description"), t["inputSchema"]]) for t in tools}


class DeferralCost:
    """It only picks what is worth trying. A point's figures come from rollouts."""

    def __init__(
        self, traces: Sequence[Trace], was: Surface, tools: Sequence[Tool], price: Price
    ) -> None:
        """`traces` are of the surface that `was`. `tools` may have other text."""
        self._traces, self._price, self._tokens = traces, price, _tokens(tools)
        self._was = sum(_tokens(was.tools).values())
        prompt = estimate_tokens(
            " ".join([was.system_prompt, was.instructions, *was.skills.values()])
        )
        reported = fmean(trace.prefix_tokens for trace in traces)
        self._scale = min(_MAX_SCALE, reported / (self._was + prompt))
        # A search by name gives one tool, and one by keywords also the summaries of others.
        self._other_hits = _SUMMARY * (HITS - 1) / 2

    def of(self, deferred: Collection[str]) -> float:
        """Returns the mean cost of a task."""
        growth = self._growth(deferred)
        return fmean(self._price.cost(self._searching(t, deferred, growth)) for t in self._traces)

    def worth_loading(self, deferred: Collection[str]) -> set[str]:
        """Returns the tools whose searches would cost more than sending them on every turn."""
        growth = self._growth(deferred)
        traces = [self._searching(trace, (), growth) for trace in self._traces]
        price = self._price.linear_at(fmean(trace.prompt_tokens for trace in traces))
        # A loaded tool is also sent in the turns that search for the others.
        searching = (self._searching(trace, deferred, 0) for trace in traces)
        per_token = sum(price.cost(t, _STEP) - price.cost(t) for t in searching) / _STEP
        balance = {name: -per_token * self._scale * self._saved(name) for name in deferred}
        for trace in traces:
            for name in {call.tool for call in trace.calls}.intersection(deferred):
                balance[name] += price.cost(self._searching(trace, [name], 0)) - price.cost(trace)
        return {name for name, gain in balance.items() if gain > 0}

    def _saved(self, name: str) -> int:
        return self._tokens[name] - estimate_tokens(name) - 1

    def _growth(self, deferred: Collection[str]) -> float:
        listed = sum(self._tokens.values()) - sum(map(self._saved, deferred))
        return self._scale * (listed + _SEARCH_TOOLS * bool(deferred) - self._was)

    def _searching(self, trace: Trace, deferred: Collection[str], growth: float) -> Trace:
        """Returns the trace's usage with a longer prompt, and a search before each first call."""
        turns, found = [], set[str]()
        for turn in trace.turns:
            if new := {call.tool for call in turn.calls if call.tool in deferred} - found:
                turns.append(Turn("", (), Usage(max(1, int(turn.usage.input + growth)), _QUERY)))
                results = sum(self._tokens[name] + self._other_hits for name in new)
                growth, found = growth + _QUERY + self._scale * results, found | new
            usage = Usage(max(1, int(turn.usage.input + growth)), turn.usage.output)
            turns.append(replace(turn, usage=usage))
        return replace(trace, turns=tuple(turns))
