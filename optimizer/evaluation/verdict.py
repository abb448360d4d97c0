"""Decides the verdict of `run`, `compare`, `measure` and `idea try`.

When in doubt, the original stays.
"""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal

from pydantic import BaseModel

from optimizer.errors import some
from optimizer.evaluation.comparison import Comparison, Measured, Rounds, ScoreChange, means, pooled
from optimizer.evaluation.conduct import Drift, drifts
from optimizer.evaluation.original_health import failing_tools, hardly_passes
from optimizer.models.prices import Price
from optimizer.rollouts.agent_mix import SINGLE_AGENT, AgentMix
from optimizer.rollouts.rollout import Rollout
from optimizer.stats import noninferiority
from optimizer.stats.intervals import mean_interval
from optimizer.stats.noninferiority import BOUNDARY, SIGNIFICANT, Estimate

Verdict = Literal["improved", "unchanged", "regressed", "incomplete"]
_LOST_CASES = 2  # Any edit may flip one case of a deterministic agent.
_MIN_CONVERSATIONS = 3
_ROUNDING = 1e-9
_ERRORS = (
    "More of its rollouts ended in errors than the original's, and they may hide a loss. "
    "Remove their cause, and make a new run."
)


@dataclass(frozen=True)
class Rules:
    margin: float = 0.05
    rate: float | None = 0.1
    """None where the user has decided that the candidate is worth its cost."""
    price: Price = field(default_factory=Price)
    mix: AgentMix = SINGLE_AGENT
    deterministic: bool = False
    min_rounds: int = 3
    max_rounds: int = 16
    held_out: Collection[str] = ()
    changed_tools: Collection[str] = ()
    """The tools whose text differs between the sides."""
    writing_tools: Collection[str] = ()


class CheckSummary(BaseModel):
    """The figures of a `Judgement`, as they are stored."""

    candidate: Measured
    change: ScoreChange
    loss_at_most: float
    """The bound that has to lie within the margin. For a deterministic agent, the loss itself."""
    rounds: int
    own_errors: int
    drift: list[Drift] = []


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    comparison: Comparison
    loss: Estimate
    at_most: float
    """The bound on the loss, with errors that may be the candidate's counted against it."""
    why: str = ""
    """Why it is not `improved`, and what would settle it."""
    is_final: bool = True
    """If not, another round could change the verdict."""

    @property
    def worse(self) -> list[str]:
        """The cases that broke, even if gains make up for them.

        Under `regressed`, it includes those that lost half of the full score.
        """
        least = 0.5 if self.verdict == "regressed" else 0.9
        return [name for name, change in self.comparison.differences().items() if change <= -least]

    def summary(self, tokens: int, rules: Rules) -> CheckSummary:
        rounds, changes = self.comparison.candidate, self.comparison.differences()
        return CheckSummary(
            candidate=Measured.of(rounds, tokens, rules.price, rules.mix),
            change=ScoreChange.of(rules.mix.by_case(changes), rules.deterministic),
            loss_at_most=self.at_most,
            rounds=len(rounds),
            own_errors=self.comparison.own_errors,
            drift=drifts(self.comparison, rules.writing_tools),
        )


def judge(comparison: Comparison, rules: Rules) -> Judgement:
    changes = comparison.differences()
    loss = _loss(comparison, changes, rules)
    at_most = loss.at_most + _hidden_by_errors(comparison, rules.mix)
    rounds = len(comparison.candidate)
    more = not rules.deterministic and rounds < rules.max_rounds

    def judgement(verdict: Verdict, why: str = "", may_change: bool = False) -> Judgement:
        is_early = not rules.deterministic and rounds < rules.min_rounds
        is_final = not (is_early or (more and may_change))
        return Judgement(verdict, comparison, loss, at_most, why, is_final)

    for agent in rules.mix.weights:
        if own := rules.mix.of_agent(agent, changes):
            theirs = _loss(comparison, own, rules)
            if theirs.loss > rules.margin and _is_significant(theirs.loss, theirs, len(own), rules):
                return judgement("regressed", f"{agent} loses {_points(theirs.loss)}.")
    is_worse = _is_significant(loss.loss, loss, len(changes), rules)
    fallback: Verdict = "regressed" if is_worse else "unchanged"
    if at_most > rules.margin + _ROUNDING:
        # Whether all the rounds that are left could show it, if the loss is a little lower.
        narrowest = (loss.at_most - loss.loss) * math.sqrt(rounds / rules.max_rounds)
        could_pass = loss.loss - loss.error + narrowest < rules.margin
        may_be_worse = not is_worse and loss.loss > rules.margin
        over = _over_the_margin(loss, rounds, rules, _noun(changes, rules))
        why = over if loss.at_most > rules.margin else _ERRORS
        return judgement(fallback, why, could_pass or may_be_worse)
    is_better = _is_significant(-loss.loss, loss, len(changes), rules)
    if objection := _objection(comparison, changes, is_better, rules):
        return judgement(fallback, objection)
    if rules.rate is None:
        return judgement("improved")
    saving, is_cheaper = _saving(comparison, rules)
    worth = rules.rate * saving - loss.loss
    if worth >= -_ROUNDING and (is_cheaper or is_better):
        return judgement("improved")
    why = (
        f"The score changes by {_points(-loss.loss, '+')} and the cost by {-saving:+.1%}, which is "
        f"not shown to be worth it (search.rate = {rules.rate:g})."
    )
    if minimum := missed_cache_minimum(comparison, rules.price):
        why += f" Its prompt is under the {minimum:,} tokens from which the model caches one."
    could_pay = is_cheaper or worth > loss.error
    return judgement(fallback, why, could_pay and loss.error > 0 and worth + loss.error / 2 > 0)


def share_lost(comparison: Comparison, cases: Collection[str], rules: Rules) -> tuple[float, float]:
    """Returns the loss on these cases and its standard error, as shares of the original's score."""
    loss, before = _loss(comparison, sorted(cases), rules), means(comparison.original)
    score = max(fmean(before[name] for name in cases), rules.margin, _ROUNDING)
    one_flip = 1 / len(cases) if rules.deterministic else 0
    error = max(loss.error, loss.least_error, one_flip, _ROUNDING)
    return loss.loss / score, error / score


def _loss(comparison: Comparison, cases: Collection[str], rules: Rules) -> Estimate:
    weights = {name: rules.mix.weight(name) for name in cases}
    found = noninferiority.estimate(
        scores(comparison.original), scores(comparison.candidate), weights, rules.margin
    )
    return Estimate(found.loss, 0.0, 0.0) if rules.deterministic else found


def scores(rounds: Rounds) -> list[noninferiority.Round]:
    return [
        {name: [r.score for r in found if not r.error] for name, found in one.items()}
        for one in rounds
    ]


def _hidden_by_errors(comparison: Comparison, mix: AgentMix) -> float:
    """Returns the score that errors may hide, if they are too few to blame on the candidate."""

    def shares(side: Rounds) -> dict[str, float]:
        return {
            name: fmean(bool(rollout.error) for one in side for rollout in one[name])
            for name in side[0]
        }

    before, after = shares(comparison.original), shares(comparison.candidate)
    scores = means(comparison.original)
    never_scored = {name: scores.get(name, 0) * (share == 1) for name, share in after.items()}
    return max(mix.mean(after) - mix.mean(before), mix.mean(never_scored))


def _is_significant(size: float, loss: Estimate, cases: int, rules: Rules) -> bool:
    if rules.deterministic:
        return size * cases >= _LOST_CASES - _ROUNDING
    return size > SIGNIFICANT * max(loss.error, loss.least_error)


def _objection(
    comparison: Comparison, changes: dict[str, float], is_better: bool, rules: Rules
) -> str | None:
    """Returns the reason, if any, that a loss within the margin proves nothing."""
    original = pooled(comparison.original)
    noun = _noun(changes, rules)
    if noun == "steps" and len(rules.mix.by_case(changes)) < _MIN_CONVERSATIONS:
        return f"Steps of under {_MIN_CONVERSATIONS} conversations say nothing of others. Add logs."
    if not is_better:
        if failing := [tool for tool in failing_tools(original) if tool in rules.changed_tools]:
            return (
                f"With the original text, {some(failing)} mostly answered with errors, so the "
                "eval cannot test a change of that text. Fix the tool, and run again."
            )
        if hardly_passes(original):
            return f"The original hardly passes, so the eval would show no loss. Check the {noun}."
    # A deterministic agent's search cases picked the candidate. Only the others are fresh.
    fresh = [changes[name] for name in rules.held_out if name in changes and rules.deterministic]
    if (lost := -sum(fresh)) > math.ceil(rules.margin * len(fresh) - _ROUNDING) + _ROUNDING:
        return (
            f"It passes {lost:g} fewer of the {len(fresh)} {noun} that the search never saw. More "
            f"{noun} would show whether that is chance."
        )
    return None


def _noun(names: Collection[str], rules: Rules) -> str:
    are_cases = rules.mix.clusters.keys().isdisjoint(map(rules.mix.case_id, names))
    return "cases" if are_cases else "steps"


def _saving(comparison: Comparison, rules: Rules) -> tuple[float, bool]:
    """Returns the saving as a share of the original's cost, and whether it is beyond noise."""
    mix, price = rules.mix, rules.price
    was = fmean(mix.by_case(means(comparison.original, lambda r: price.cost(r.trace))))
    costs = mix.by_case(comparison.differences(lambda r: price.cost(r.trace)))
    is_cheaper = sum(costs) < 0 and (_sends_less(comparison, rules) or mean_interval(costs)[1] < 0)
    return -fmean(costs) / (was or 1), is_cheaper


def _sends_less(comparison: Comparison, rules: Rules) -> bool:
    """Whether the same work takes fewer tokens, which shows a saving however noisy the work is."""
    before, after = (
        [r for r in pooled(side) if r.trace.turns]
        for side in (comparison.original, comparison.candidate)
    )
    defers = [any(r.trace.loaded is not None for r in side) for side in (before, after)]
    prompts = rules.mix.by_case(comparison.differences(lambda r: r.trace.prompt_tokens))
    if not any(defers):
        return sum(prompts) < 0
    if not all(defers):  # Its shorter prompt is paid for with searches.
        return False

    def size_with_tools(rollout: Rollout) -> int:
        trace = rollout.trace
        return trace.turns[trace.turn_with_tools].usage.input if trace.turns else 0

    # The first request has no deferred text, so its size may differ by chance alone.
    loading = {r.case_id for r in before if {*(r.trace.loaded or ())} & {*rules.changed_tools}}
    sizes = comparison.differences(size_with_tools)
    return mean_interval(prompts)[1] < 0 or sum(sizes.get(case, 0) for case in loading) < 0


def missed_cache_minimum(comparison: Comparison, price: Price) -> int | None:
    """Returns the size from which a prompt is cached, if only the original's reaches it."""
    before, after = (
        {r.trace.agent: r.trace for r in pooled(side) if r.trace.turns}
        for side in (comparison.original, comparison.candidate)
    )
    for agent, trace in after.items():
        minimum = price.for_trace(trace).cache_minimum
        if trace.prefix_tokens < minimum <= before.get(agent, trace).prefix_tokens:
            return int(minimum)
    return None


def _over_the_margin(loss: Estimate, rounds: int, rules: Rules, noun: str) -> str:
    margin, wider = _points(rules.margin), math.ceil(100 * loss.at_most - _ROUNDING) / 100
    if loss.loss >= rules.margin:
        allowed = f" Only a search.margin of {wider:g} or more would allow that." * (wider < 0.2)
        return f"It lost {_points(loss.loss)} of score, and {margin} are allowed.{allowed}"
    one_round = (loss.at_most - loss.loss) / BOUNDARY * math.sqrt(rounds)
    needed = noninferiority.rounds_needed(one_round, rules.margin - max(0.0, loss.loss))
    needed = max(needed, rules.max_rounds + 1)
    return (
        f"A loss of up to {_points(loss.at_most)} cannot be ruled out, and {margin} are allowed. "
        f"To settle it, set eval.trials = {needed}, or use {needed / rules.max_rounds:.1f} times "
        f"the {noun}, or allow more with search.margin = {max(wider, rules.margin + 0.01):g}."
    )


def _points(score: float, sign: str = "") -> str:
    return f"{100 * score:{sign}z.1f} points"
