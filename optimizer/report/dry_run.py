"""A dry run's plan, as JSON and as text. Within a format, keys are only ever added."""

from pydantic import BaseModel

from optimizer.errors import some
from optimizer.models.prompt_cache import Cache
from optimizer.report.patchable import Patchable
from optimizer.report.wording import count, noun
from optimizer.search.forecast import Forecast, usd

FORMAT = 1


class Saving(BaseModel):
    """What a run would save if it kept none of the text."""

    tokens: int
    cost_share: float
    """In the state of the cache that `search.cache` names, and never below zero."""
    cold_share: float | None = None
    warm_share: float | None = None
    """Below zero if the stripped prompt costs more, as it is too short to be cached."""


class Plan(BaseModel):
    format: int = FORMAT
    cases: int
    unit: str = "task"
    """It is "step" where the cases are recorded steps."""
    held_out: int
    rollouts: Forecast
    usd: float | None
    """For the agent's expected rollouts. Null without a price."""
    usd_a_rollout: float | None
    assumed_turns: float
    instruction_tokens: int
    within_reach: Saving
    """For the text that the cases are known to test."""
    at_most: Saving
    """For all text, if the cases that name no calls turn out to test the rest."""
    held: dict[str, int]
    """The tokens outside `within_reach`, by reason."""
    uncovered_tools: list[str]
    """No search case expects a call to them."""
    warnings: list[str]
    margin: float | None = None
    check_rollouts: int = 0
    """The part of the expected rollouts that goes to the check."""
    narrowest_margin: float | None = None
    longest_check_rollouts: int = 0
    """The rollouts of a check at `narrowest_margin`."""
    cache: Cache = "cold"
    cache_minimum: int | None = None
    """The model's shortest cacheable prompt, if stripping would fall below it."""
    patchable: Patchable | None = None


def sentences(plan: Plan) -> list[str]:
    said = [
        f"A run on {count(plan.cases, noun(plan.unit))}, {plan.held_out} of them held out, "
        f"would take {plan.rollouts.describe(plan.usd_a_rollout)}."
    ]
    if plan.usd is None:
        said.append("The money is unknown: the model has no price, so cost is counted in tokens.")
    else:
        turns = f", and assumes {plan.assumed_turns:.1f} turns a task" * (plan.unit == "task")
        said.append(
            f"The money is for the agent alone{turns}. "
            "A real run revises it after its first rollouts."
        )
    if plan.margin and plan.narrowest_margin:
        usual, longest = (
            count(n, "rollout")
            + (f" ({usd(n * plan.usd_a_rollout)})" if plan.usd_a_rollout else "")
            for n in (plan.check_rollouts, plan.longest_check_rollouts)
        )
        said.append(
            f"About {usual} of those check that the result loses at most {100 * plan.margin:g} "
            "points of score (search.margin). The smallest loss that this eval could rule out is "
            f"about {100 * plan.narrowest_margin:.1f} points, for {longest}."
        )
    low, high = plan.within_reach, plan.at_most
    tokens, share = f"{low.tokens:,}", f"{low.cost_share:.0%}"
    if high != low:
        tokens = f"{tokens} to {high.tokens:,}"
        share = " to ".join(dict.fromkeys([share, f"{high.cost_share:.0%}"]))
    said.append(
        f"It could remove {tokens} of the {plan.instruction_tokens:,} instruction tokens, about "
        f"{share} of a {plan.unit}'s cost, less whatever turns out to be needed."
    )
    if high.cold_share != high.warm_share:
        cold, warm = (f"{-(share or 0):+.0%}" for share in (high.cold_share, high.warm_share))
        said.append(
            f"With all of that gone, a {plan.unit}'s cost changes by {cold} with a cold prompt "
            f"cache, and by {warm} with a warm one. The keep rule uses the {plan.cache} cost "
            "(search.cache)."
        )
    if plan.cache_minimum:
        said.append(
            f"This model caches no prompt under {plan.cache_minimum:,} tokens, and the stripped "
            "one is shorter. The run keeps enough text to stay above that where it costs less."
        )
    if high != low:
        said.append("How much can go depends on the tools that the agent calls for its answers.")
    elif (untested := plan.held.get("untested")) and plan.unit == "step":
        tools = f", nor {some(plan.uncovered_tools, 8)}" * bool(plan.uncovered_tools)
        said.append(
            f"{count(untested, 'token')} stay, as steps test no prompt, reply, free text or unused "
            f"parameter{tools}. Add eval.cases to test them."
        )
    elif untested:
        tools = some(plan.uncovered_tools, 8)
        where = f"for {tools}" if tools else "that pass the optional parameters"
        said.append(f"{count(untested, 'token')} stay, as no case tests them. Add cases {where}.")
    said += [
        f"{count(tokens, 'token')} are {reason}."
        for reason, tokens in plan.held.items()
        if reason != "untested"
    ]
    return said + (plan.patchable.sentences() if plan.patchable else [])
