"""Formats a result's figures, the same on the terminal and in the reports."""

from __future__ import annotations

from typing import TYPE_CHECKING

from optimizer.errors import some
from optimizer.search.forecast import usd

if TYPE_CHECKING:  # A command that has no result, such as `look`, need not load their models.
    from optimizer.evaluation.comparison import Measured, ScoreChange
    from optimizer.evaluation.verdict import CheckSummary
    from optimizer.rollouts.rollout import Spent
    from optimizer.runs.result import Result
    from optimizer.search.result_types import Point

COLUMNS = ("score (95% interval)", "cost per task", "latency", "turns", "instruction tokens")
BY_STEP = (
    "The evidence is by recorded step, not by whole task. Steps do not score a reply's wording, "
    "so text that only shapes replies looks needless."
)
SIDES = ("original", "stripped", "optimized")


def count(number: int, thing: str) -> str:
    return f"{number:,} {thing}{'' if number == 1 else 's'}"


def noun(unit: str) -> str:
    """What an eval whose scores are by `unit` is made of."""
    return "step" if unit == "step" else "case"


def place(target: str) -> str:
    """Returns a target as a sentence would name it."""
    kind, _, name = target.partition(":")
    words = {"system": "the system prompt", "server": "the server's instructions"}
    return f"the skill {name}" if kind == "skill" else name or words.get(kind, kind)


def score(measured: Measured) -> str:
    if measured.score is None or measured.interval is None:
        return "not measured"
    return f"{measured.score:.0%} ({measured.interval[0]:.0%} to {measured.interval[1]:.0%})"


def cells(measured: Measured) -> list[str]:
    """Returns one cell for each of `COLUMNS`."""
    tokens = f"{measured.instruction_tokens:,}"
    if measured.score is None:
        return [score(measured), "", "", "", tokens]
    seconds, turns = f"{measured.seconds:.1f} s", f"{measured.turns:.1f}"
    return [score(measured), cost(measured), seconds, turns, tokens]


def cost(of: Measured | Point) -> str:
    return f"{of.cost_tokens:,.0f} tokens" if of.cost_usd is None else task_usd(of.cost_usd)


def task_usd(amount: float) -> str:
    return f"${amount:.5f}" if amount >= 1e-5 or not amount else f"${amount:.8f}"


def cost_by_cache(before: Measured, after: Measured) -> str:
    """Returns the change in cost in each state of the cache, or nothing if that is all one."""
    if not (before.cold_usd and before.warm_usd and after.cold_usd and after.warm_usd):
        return ""
    cold, warm = after.cold_usd / before.cold_usd - 1, after.warm_usd / before.warm_usd - 1
    return f"{cold:+.0%} with a cold cache and {warm:+.0%} with a warm one" * (cold != warm)


def columns(unit: str) -> list[str]:
    """`unit` is "task" or "step"."""
    return [name.replace("task", unit) for name in COLUMNS]


def rows(result: Result) -> dict[str, list[str]]:
    return {side: cells(getattr(result, side)) for side in SIDES}


def agent_rows(result: Result) -> dict[str, list[str]]:
    """Returns a table's rows, with a column for each of several agents."""
    agents = result.agents

    def before_and_after(column: int) -> list[str]:
        return [" to ".join(cells(m)[column] for m in (a.original, a.optimized)) for a in agents]

    return {
        "share of tasks": [f"{agent.share:.0%}" for agent in agents],
        **{side: [score(getattr(agent, side)) for agent in agents] for side in SIDES},
        "change": [points(agent.change) if agent.change else "" for agent in agents],
        **{COLUMNS[column]: before_and_after(column) for column in (1, 2, 3)},
    }


def points(change: ScoreChange) -> str:
    low, high = (100 * bound for bound in change.interval)
    return f"{100 * change.score:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"


def checked(check: CheckSummary, margin: float, deterministic: bool, unit: str) -> str:
    bound, allowed = f"{100 * check.loss_at_most:.1f}", f"{100 * margin:g} points (search.margin)"
    if deterministic:
        loss = f"{bound} points" if check.loss_at_most > 0 else "no points"
        return f"Over all {noun(unit)}s it loses {loss} of score. The limit is {allowed}."
    loss = f"a loss of {bound} points at most" if check.loss_at_most > 0 else "no loss"
    rounds = count(check.rounds, "round")
    return f"On these {noun(unit)}s, {rounds} of fresh trials show {loss}. The limit is {allowed}."


def confusion_rows(result: Result) -> list[list[str]]:
    """Returns rows of the expected tool, the called one, and the counts on each of `SIDES`."""
    return [
        [
            one.expected,
            one.called or "(no other)",
            *("{} of {}".format(*getattr(one, side)) for side in SIDES),
        ]
        for one in result.confusions
    ]


def untested_lists(result: Result) -> dict[str, list[str]]:
    if not (untested := result.untested):
        return {}
    one = noun(result.unit)
    lists = {
        f"Tools that no search {one} called or expects": untested.tools,
        "Optional parameters of the others that none passed": untested.parameter_names,
        f"Tools whose arguments no {one} checks": untested.arguments,
    }
    return {title: names for title, names in lists.items() if names}


def headline(result: Result) -> str:
    if result.change is None:
        return f"Incomplete. {result.stopped}"
    before, after = result.original, result.optimized
    if result.verdict == "unchanged" and result.why and after == before:
        tokens = count(before.instruction_tokens, "instruction token")
        return f"Unchanged: the original's {tokens} stay."
    saved = f"cost {after.cost / before.cost - 1:+.0%}, " if before.cost else ""
    if by_cache := cost_by_cache(before, after):
        saved = f"cost {by_cache}, "
    return (
        f"{result.verdict.capitalize()}: {before.instruction_tokens:,} instruction tokens became "
        f"{after.instruction_tokens:,}, {saved}score {points(result.change)}."
        + " The evidence is by recorded step, not by whole task."
        * (result.unit == "step")
    )


def spent(total: Spent) -> str:
    rollouts = count(total.rollouts, "rollout")
    if total.unpriced:
        known = f", {usd(total.usd)}" if total.usd else ""
        return f"{rollouts}{known} and an unknown amount (no price for {some(total.unpriced)})"
    return f"{rollouts} and {usd(total.usd)}" if total.usd else rollouts
