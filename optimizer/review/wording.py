"""A result in words and figures, the same on the terminal and in the report."""

import math
from pathlib import PurePath

from optimizer.errors import one_line
from optimizer.review.result import FEW_CASES, Change, Measured, Point, Result, Since, Unseen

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
        "change": [_points(agent.change) if agent.change else "" for agent in agents],
        **{COLUMNS[column]: before_and_after(column) for column in (1, 2, 3)},
    }


def _points(change: Change) -> str:
    low, high = (100 * bound for bound in change.interval)
    return f"{100 * change.score:+.1f} points (95% interval {low:+.1f} to {high:+.1f})"


def headline(result: Result) -> str:
    if result.change is None:
        return f"Incomplete. {result.stopped} Running again resumes it."
    before, after = result.original, result.optimized
    was, now = (side.cost_usd or side.cost_tokens or 0 for side in (before, after))
    saved = f"cost {now / was - 1:+.0%}, " if was else ""
    return (
        f"{result.verdict.capitalize()}: {before.instruction_tokens:,} instruction tokens became "
        f"{after.instruction_tokens:,}, {saved}score {_points(result.change)}."
    )


def spent(result: Result) -> str:
    return f"{count(result.spent.rollouts, 'rollout')} and ${result.spent.usd:,.2f}"


def economics(result: Result) -> list[tuple[str, str]]:
    """Figures with their labels. The saving is that between the means of the final trials."""
    before, after, figures = result.original, result.optimized, []
    if result.change:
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


def caveats(result: Result) -> list[str]:
    """What a reader must know before trusting the figures."""
    said = _news(result.since) if result.since and result.change else []
    if result.cut_short and result.change:
        said.append(
            f"{result.cut_short} ended the search early, so more may be gained. "
            "Raise it, and run again with --out and this run's folder."
        )
    if held_out := result.held_out:
        said.append(
            f"On {count(len(held_out.cases), 'held-out case')}, before any repair: "
            f"original {score(held_out.original)}, optimized {score(held_out.optimized)}."
        )
    elif result.change:
        said.append("No case was held out, so the score is that of cases which the search saw.")
    if result.worse:
        said.append(f"Confirmed worse than under the original: {', '.join(result.worse)}.")
    lost = [name for name, kind in result.unmended.items() if kind == "failed"]
    if lost := [name for name in lost if name not in result.worse]:
        said.append(f"Worse than under the original, but not confirmed: {', '.join(lost)}.")
    if result.doubtful:
        said.append(f"Possibly worse, though noise could explain it: {', '.join(result.doubtful)}.")
    if (limit := result.max_seconds) and (seconds := result.optimized.seconds or 0) > limit:
        said.append(f"A task takes {seconds:.1f} s, which is over search.max_seconds ({limit:g}).")
    if (frontier := result.frontier) and frontier.chosen != frontier.recommended:
        said.append(
            f"This is point {frontier.chosen} of the frontier. Recommended: {frontier.recommended}."
        )
    if result.change:
        few = f"; under {FEW_CASES} cases are too few to vouch" if result.cases < FEW_CASES else ""
        loss = 100 * result.change.detectable_loss
        said.append(f"The smallest loss that this eval could detect is {loss:.0f} points{few}.")
    if shaped := sum(edit.channel != "text" for edit in result.kept):
        said.append(f"Not text: {count(shaped, 'kept edit')}. The proxy ships those too.")
    if result.deterministic:
        said.append("The agent is deterministic, so each pair ran once: this evidence is weaker.")
    if untested := sum(held.tokens for held in result.held if held.reason == "untested"):
        said.append(f"{count(untested, 'token')} stay untested. More cases could free them.")
    return said + _never_shown(result.unseen) + faults(result.errors, result.blocked)


def _news(since: Since) -> list[str]:
    last = PurePath(since.run).name
    said = [
        f"Nothing new is proposed since the run {last}."
        if since.same
        else f"It started from the run {last}."
    ]
    said[0] = " ".join([said[0], *since.changes])
    if since.obsolete:
        texts = ", ".join(
            f'"{one_line(edit.text, 80)}" on {edit.target}' for edit in since.obsolete[:5]
        )
        said.append(f"Obsolete, and so dropped: {count(len(since.obsolete), 'edit')}: {texts}.")
    if since.skipped:
        said.append(f"The search skipped {count(len(since.skipped), 'unreliable case')}.")
    return said


def _never_shown(unseen: list[Unseen]) -> list[str]:
    said = []
    for agent in dict.fromkeys(text.agent for text in unseen):
        texts = [text for text in unseen if text.agent == agent]
        tokens = count(sum(text.tokens for text in texts), "token")
        said.append(
            f"{agent} never showed its model {count(len(texts), 'instruction')} ({tokens}; "
            f"{sum(text.ships for text in texts)} would ship), such as on {texts[0].target}. "
            "This run says nothing of what they do in another harness."
        )
    return said


def faults(errors: dict[str, int], blocked: dict[str, int]) -> list[str]:
    said = []
    if errors:
        commonest = max(errors, key=errors.__getitem__)
        failed = count(sum(errors.values()), "rollout")
        said.append(f"{failed} ended in errors, outside every score. The commonest: {commonest}.")
    if blocked:
        calls = ", ".join(f"{tool} ({count(n, 'call')})" for tool, n in sorted(blocked.items()))
        said.append(f"The write guard blocked: {calls}.")
    return said
