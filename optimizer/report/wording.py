"""A result in words and figures, the same on the terminal and in the report."""

import math

from optimizer.runs.result import FEW_CASES, Change, Checked, Measured, Point, Result

COLUMNS = ("score (95% interval)", "cost a task", "latency", "turns", "instruction tokens")
SIDES = ("original", "stripped", "optimized")


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def score(measured: Measured) -> str:
    if measured.score is None or measured.interval is None:
        return "not measured"
    return f"{measured.score:.0%} ({measured.interval[0]:.0%} to {measured.interval[1]:.0%})"


def cells(measured: Measured) -> list[str]:
    """One for each of `COLUMNS`."""
    tokens = f"{measured.instruction_tokens:,}"
    if measured.score is None:
        return [score(measured), "", "", "", tokens]
    seconds, turns = f"{measured.seconds:.1f} s", f"{measured.turns:.1f}"
    return [score(measured), cost(measured), seconds, turns, tokens]


def cost(of: Measured | Point) -> str:
    return f"{of.cost_tokens:,.0f} tokens" if of.cost_usd is None else f"${of.cost_usd:.5f}"


def rows(result: Result) -> dict[str, list[str]]:
    return {side: cells(getattr(result, side)) for side in SIDES}


def agent_rows(result: Result) -> dict[str, list[str]]:
    """With a column for each of several agents."""
    agents = result.agents

    def before_and_after(column: int) -> list[str]:
        return [" to ".join(cells(m)[column] for m in (a.original, a.optimized)) for a in agents]

    return {
        "share of tasks": [f"{agent.share:.0%}" for agent in agents],
        **{side: [score(getattr(agent, side)) for agent in agents] for side in SIDES},
        "change": [points(agent.change) if agent.change else "" for agent in agents],
        **{COLUMNS[column]: before_and_after(column) for column in (1, 2, 3)},
    }


def points(change: Change) -> str:
    low, high = (100 * bound for bound in change.interval)
    return f"{100 * change.score:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"


def checked(check: Checked, margin: float, deterministic: bool) -> str:
    bound, allowed = (f"{100 * max(0, x):.1f}" for x in (check.loss_at_most, margin))
    if deterministic:
        return f"The loss over all cases is {bound} points, and the margin is {allowed}."
    return (
        f"{count(check.rounds, 'round')} of fresh trials put the loss at no more than {bound} "
        f"points, and the margin is {allowed}."
    )


def detectable(change: Change, cases: int) -> str:
    few = f"; under {FEW_CASES} cases are too few to vouch" if cases < FEW_CASES else ""
    loss = 100 * change.detectable_loss
    return f"The smallest loss that this eval could detect is {loss:.0f} points{few}."


def confusion_rows(result: Result) -> list[list[str]]:
    """The expected tool, the one that was called, and how often on each of `SIDES`."""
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
    lists = {
        "Tools that no search case called or expects": untested.tools,
        "Optional parameters of the others that none passed": untested.parameter_names,
        "Tools whose arguments no case checks": untested.arguments,
    }
    return {title: names for title, names in lists.items() if names}


def headline(result: Result) -> str:
    if result.change is None:
        return f"Incomplete. {result.stopped} Running again resumes it."
    before, after = result.original, result.optimized
    if result.verdict == "unchanged" and result.why and after == before:
        tokens = count(before.instruction_tokens, "instruction token")
        return f"Unchanged: the original's {tokens} stay."
    was, now = (side.cost_usd or side.cost_tokens or 0 for side in (before, after))
    saved = f"cost {now / was - 1:+.0%}, " if was else ""
    return (
        f"{result.verdict.capitalize()}: {before.instruction_tokens:,} instruction tokens became "
        f"{after.instruction_tokens:,}, {saved}score {points(result.change)}."
    )


def spent(result: Result) -> str:
    return f"{count(result.spent.rollouts, 'rollout')} and ${result.spent.usd:,.2f}"


def economics(result: Result) -> list[tuple[str, str]]:
    """Figures with their labels. The saving is that between the means of the final trials."""
    before, after, figures = result.original, result.optimized, []
    if result.change and after != before:
        priced = before.cost_usd is not None
        was, now = (side.cost_usd or side.cost_tokens or 0 for side in (before, after))
        size = 1000 * abs(was - now)
        label = "Saving" if now <= was else "Added cost"
        figures = [
            (f"${size:,.2f}" if priced else f"{size:,.0f} tokens", f"{label} per 1,000 tasks")
        ]
        if now >= was:
            figures.append(("never, by cost", "The run pays for itself"))
        elif priced:
            tasks = count(math.ceil(result.spent.usd / (was - now)), "task")
            figures.append((f"after {tasks}", "The run pays for itself"))
        else:
            figures.append(("needs a price", "The run pays for itself"))
    return [*figures, (spent(result), "The run spent")]
