"""What `run --dry-run` prints. Within a format, keys are only ever added."""

from pydantic import BaseModel

from optimizer.errors import some
from optimizer.report.wording import count
from optimizer.search.forecast import Forecast, usd

FORMAT = 1


class Saving(BaseModel):
    """Of instruction tokens, if the search keeps none."""

    tokens: int
    cost_share: float


class Plan(BaseModel):
    format: int = FORMAT
    cases: int
    held_out: int
    rollouts: Forecast
    usd: float | None
    """For the agent's expected rollouts. Null without a price."""
    usd_a_rollout: float | None
    assumed_turns: float
    instruction_tokens: int
    within_reach: Saving
    """What the cases are known to cover."""
    at_most: Saving
    """If cases that name no calls touch all the rest."""
    held: dict[str, int]
    """The tokens outside `within_reach`, by reason."""
    uncovered_tools: list[str]
    """No search case expects a call to them."""
    warnings: list[str]
    margin: float | None = None
    check_rollouts: int = 0
    """Of the expected ones, those that show the loss to be within the margin."""
    narrowest_margin: float | None = None
    longest_check_rollouts: int = 0
    """What it takes to show that one."""


def sentences(plan: Plan) -> list[str]:
    said = [
        f"A run on {count(plan.cases, 'case')}, {plan.held_out} of them held out, "
        f"would take {plan.rollouts.describe(plan.usd_a_rollout)}."
    ]
    if plan.usd is None:
        said.append("The model has no price, so cost will be counted in tokens.")
    else:
        said.append(
            f"The money is for the agent alone, and assumes {plan.assumed_turns:.1f} turns a task. "
            "A real run revises it after its first rollouts."
        )
    if plan.margin and plan.narrowest_margin:
        usual, longest = (
            count(n, "rollout")
            + (f" ({usd(n * plan.usd_a_rollout)})" if plan.usd_a_rollout else "")
            for n in (plan.check_rollouts, plan.longest_check_rollouts)
        )
        said.append(
            f"Checking the result against a margin of {100 * plan.margin:g} points takes about "
            f"{usual} of those. The narrowest margin that this eval supports is about "
            f"{100 * plan.narrowest_margin:.1f} points, for {longest}."
        )
    low, high = plan.within_reach, plan.at_most
    tokens, share = f"{low.tokens:,}", f"{low.cost_share:.0%}"
    if high != low:
        tokens = f"{tokens} to {high.tokens:,}"
        share = " to ".join(dict.fromkeys([share, f"{high.cost_share:.0%}"]))
    said.append(
        f"Within reach: {tokens} of {plan.instruction_tokens:,} instruction tokens, about {share} "
        "of a task's cost, less whatever turns out to be needed."
    )
    if high != low:
        said.append(
            "Where in that range depends on the tools that the agent calls for its answers."
        )
    elif untested := plan.held.get("untested"):
        tools = some(plan.uncovered_tools, 8)
        where = f"for {tools}" if tools else "that pass the optional parameters"
        said.append(f"{count(untested, 'token')} stay untested. Cases {where} would free some.")
    said += [
        f"{count(tokens, 'token')} are {reason}."
        for reason, tokens in plan.held.items()
        if reason != "untested"
    ]
    return said
