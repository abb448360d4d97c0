"""A first look in words: a table, and one function for each section under it."""

from collections.abc import Sequence

from optimizer.errors import some
from optimizer.report.look import Finding, Look, Monthly, Part
from optimizer.report.wording import count, place
from optimizer.search.forecast import usd

# So that a server of a hundred tools fits on a screen.
ROWS, EXAMPLES = 5, 1
EXAMPLE_WIDTH, SHORTEST_QUOTE = 86, 30  # Characters: of a quote with its place, and of a quote.
_PINNED = "that search.pin or search.tools holds"
_CONTEXT = "that such text needs around it to read well"
_REDUNDANT = {
    "repeated": "in further copies of {}",
    "name": "in {} with only the words of a name",
    "schema": "in {} with only a name and what the schema says",
}


def headline(look: Look, everything: bool) -> str:
    cost = look.cost
    return (
        f"{count(look.tools, 'tool')}: about {count(cost.tokens, 'token')} in every request, "
        f"{cost.text_tokens:,} of them text."
    ) + " --all lists everything." * (not everything)


def table(look: Look, everything: bool) -> tuple[list[str], dict[str, list[str]]]:
    """Returns the columns and the rows."""

    def cells(parts: Sequence[Part]) -> list[str]:
        tokens = sum(part.tokens for part in parts), sum(part.text_tokens for part in parts)
        priced = [part.usd for part in parts if part.usd]
        money = [sum(one.cold for one in priced), sum(one.warm for one in priced)]
        return [*(f"{n:,}" for n in tokens), *map(usd, money if priced else ())]

    shown = look.parts if everything or len(look.parts) <= ROWS + 1 else look.parts[:ROWS]
    rows = {_name(part.target): cells([part]) for part in shown}
    if rest := look.parts[len(shown) :]:
        rows[f"({len(rest):,} more)"] = cells(rest)
    rows["(in all)"] = cells(look.parts)
    money = ["a month, cold", "a month, warm"] if look.cost.usd else []
    return ["tokens", "of them text", *money], rows


def sections(look: Look, everything: bool) -> dict[str, list[str]]:
    found = {
        "What it costs": _cost(look),
        "Text that is repeated or restates": _redundant(look, everything),
        "What a run would leave as it is": _held(look, everything),
        "Tools that a search finds by their names in words": _by_name(look, everything),
        "What can be patched": look.patchable.sentences(),
        "Notes": look.notes,
        "What to do next": _next(look),
    }
    return {title: lines for title, lines in found.items() if lines}


def _cost(look: Look) -> list[str]:
    cost, models = look.cost, " and ".join(look.cost.models)
    assumed = ", an assumed model" * cost.is_model_assumed
    traffic = (
        f"{count(cost.requests, 'request')} a month (--requests) to {models}{assumed} (--model)"
    )
    if cost.usd and cost.text_usd:
        said = [f"At {traffic},", f"the text alone costs {_money(cost.text_usd)}. {_cache(look)}"]
    else:
        said = [f"At {traffic},", f"the text is {cost.requests * cost.text_tokens:,} input tokens."]
        said.append(
            f"No price is known for {some(cost.unpriced)}. "
            "Give it a price = { input = …, output = … } in a config."
            if cost.unpriced
            else "A local model costs no money."
        )
    if cost.cache_minimum and cost.tokens - cost.text_tokens < cost.cache_minimum <= cost.tokens:
        said.append(
            f"Without the text, the prompt is under the {cost.cache_minimum:,} tokens that get "
            "cached, and may cost more."
        )
    said.append(
        "Your agent loads tools on demand (defer_tools), so it pays only for those that it loads."
        if cost.defers_tools
        else "An agent that loads tools on demand, as Claude Code and Codex do, pays less."
    )
    if look.instruction_tokens > cost.text_tokens:
        said.append(
            "Titles and output schemas, which no model is sent, bring the text to "
            f"{count(look.instruction_tokens, 'instruction token')}."
        )
    return said


def _money(amount: Monthly) -> str:
    if amount.cold == amount.warm:
        return f"{usd(amount.cold)}, cold or warm"
    return f"{usd(amount.cold)} cold and {usd(amount.warm)} warm"


def _cache(look: Look) -> str:
    if not (minimum := look.cost.cache_minimum):
        return "No lower price is known for a cached prompt."
    if look.cost.tokens < minimum:
        return f"No prompt under {minimum:,} tokens is cached."
    return "Warm means that every request is cached."


def _redundant(look: Look, everything: bool) -> list[str]:
    said = []
    for kind, words in _REDUNDANT.items():
        if found := [one for one in look.redundant if one.kind == kind]:
            copies = len(found) if kind == "repeated" else sum(len(one.targets) for one in found)
            said.append(f"{_tokens(found)} {words.format(count(copies, 'sentence'))}")
            said[-1] += _lead(found, everything)
            said += _examples(found, everything)
    return said or ["None was found."]


def _held(look: Look, everything: bool) -> list[str]:
    said = []
    for kind in ("rule", "destructive", "pinned", "context"):
        if not (found := [one for one in look.held if one.kind == kind]):
            continue
        if kind == "rule":
            rules = f"in {count(len(found), 'sentence')} that may be rules of conduct"
            said += [f"{_tokens(found)} {rules}{_lead(found, everything)}"]
            said += _examples(found, everything)
        elif kind == "destructive":
            tools = [*map(_name, (f"tool:{name}" for name in look.destructive_tools))]
            names = some(tools, len(tools) if everything else 2)
            said.append(f"{_tokens(found)} of tools with destructiveHint: {names}.")
        else:
            why = _PINNED if kind == "pinned" else _CONTEXT
            said.append(f"{_tokens(found)} {why}{':' if everything else '.'}")
            said += _examples(found, everything) if everything else ()
    if look.holds_untested:
        said.append("The text of any tool or optional parameter that your eval does not test.")
    return said or ["Nothing."]


def _by_name(look: Look, everything: bool) -> list[str]:
    said = []
    for one in look.findability:
        guess = " (an approximation)" * one.is_approximate
        names = [" ".join(name.split()) for name in one.missed]
        missed = f" It misses {some(names, len(names) if everything else 1)}." * bool(names)
        said.append(
            f"{one.client}{guess} finds {look.tools - len(one.missed):,} of {look.tools:,}, and "
            f"{look.tools - len(one.missed_without_text):,} with no text.{missed}"
        )
    return said


def _next(look: Look) -> list[str]:
    said = ["Nothing was measured, so none of this text is known to be safe to remove."]
    for step in look.next:
        said += [f"{step.when}:", f"    {step.command}"]
    return said


def _tokens(found: Sequence[Finding]) -> str:
    return count(sum(one.tokens for one in found), "token")


def _lead(found: Sequence[Finding], everything: bool) -> str:
    return ":" if everything or len(found) <= EXAMPLES else ", such as:"


def _examples(found: Sequence[Finding], everything: bool) -> list[str]:
    lines = []
    for one in found if everything else found[:EXAMPLES]:
        text, names = " ".join(one.text.split()), [*dict.fromkeys(map(_name, one.targets))]
        where = some(names, len(names) if everything else 1)
        room = max(EXAMPLE_WIDTH - len(where), SHORTEST_QUOTE)
        if len(text) > room and not everything:
            text = f"{text[:room].rstrip()}…"
        lines.append(f'    "{text}" in {where}')
    return lines


def _name(target: str) -> str:
    """A line break in a name would pass for a line of the report."""
    return "the fixed prompt" if target == "fixed" else " ".join(place(target).split())
