"""Measures deferral beside a finished search for text, and adds its points to the frontier."""

import math
import random
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, pstdev

from optimizer.evaluation.comparison import (
    Comparison,
    Measured,
    Rounds,
    are_too_many,
    pooled,
)
from optimizer.evaluation.trials import Trials
from optimizer.evaluation.verdict import Judgement
from optimizer.progress import Progress
from optimizer.search.deferral_plans import (
    MAX_CASES,
    MIN_SAVING,
    WAYS,
    WAYS_WITH_STRIPPING,
    Plan,
    Planner,
    is_deferral_text,
    never_deferred,
)
from optimizer.search.outcome import Outcome
from optimizer.search.result_types import (
    Deferral,
    Evidence,
    Frontier,
    FrontierEdit,
    Point,
    Refusal,
)
from optimizer.surface.edits import Candidate, Edit

_BY_CHANCE = 1.5  # Standard errors.


@dataclass(frozen=True)
class Option:
    """A point of the frontier that defers tools."""

    base: Outcome
    """Has its text. Under `unchanged`, that is the original's."""
    plan: Plan
    point: Point
    deferral: Deferral

    @property
    def candidate(self) -> Candidate:
        return _candidate(self.base, self.plan)


@dataclass(frozen=True)
class Options:
    """All that were measured, and the frontier that has them."""

    frontier: Frontier | None = None
    all: Sequence[Option] = ()
    best: Sequence[Option] = ()
    """Those that seem safe, and worth more than what would ship without them. The best first."""

    def chosen(self, number: int, edits: Collection[tuple[str, str]] | None) -> Option | None:
        """Returns None for a point without deferral. `edits` are as an earlier report had them."""
        if not self.frontier or (edits and not any(is_deferral_text(text) for _, text in edits)):
            return None
        names = [(edit.target, edit.text) for edit in self.frontier.edits]
        same = (one for one in self.all if {names[n] for n in one.point.edits} == {*(edits or ())})
        return next(same, next((one for one in self.all if one.point.number == number), None))


async def measure_options(outcome: Outcome, trials: Trials, progress: Progress) -> Options:
    """Runs each way on a sample of the search cases, and some with the text that ships too."""
    problem, mix = outcome.problem, outcome.problem.rules.mix
    assert outcome.baseline
    cases = {c.id: c for c in mix.per_agent(problem.cases) if c.id in outcome.baseline.touched}
    before = [r for r in pooled(outcome.original) if r.case_id in cases and r.trace.turns]
    traces = [*{rollout.case_id: rollout.trace for rollout in before}.values()]
    if not traces or any(trace.loaded is not None for trace in traces):
        return Options()
    bases = [(replace(outcome, verdict="unchanged"), WAYS)]
    bases += [(outcome, WAYS_WITH_STRIPPING)] * (outcome.verdict == "improved")
    fixed = never_deferred(problem, outcome.baseline)
    plans = [
        (base, plan)
        for base, ways in bases
        for plan in Planner(problem, base.ships, traces, fixed).plans(ways)
    ]
    if not plans:
        return Options()
    names = sorted({mix.case_id(name) for name in cases})
    names = random.Random(problem.config.seed).sample(names, min(MAX_CASES, len(names)))
    sample = [case for case in cases.values() if mix.case_id(case.id) in names]
    most = len(plans) * len(sample)
    progress.stage(f"measuring {len(plans)} ways to put tools behind a search ({most} rollouts)")
    found, can_search = list[Option](), True
    for base, plan in plans:
        if not (can_search or plan.shown.listing == "description"):
            continue
        rollouts = await trials.run(_candidate(base, plan), sample, "deferral")
        if are_too_many(errors := [r.error for r in rollouts if r.error], len(rollouts)):
            progress.warn(f"A way to defer tools is left out, for its errors: {errors[-1]}")
        else:
            found.append(_option(base, plan, [{r.case_id: [r] for r in rollouts}], cases))
            if plan is plans[0][1]:
                can_search = bool(found[0].deferral.searches)
    return _on_the_frontier(outcome, found, cases) if found else Options()


def shipping(option: Option, found: Judgement) -> Outcome:
    """Returns the run's outcome with this option and its check, whatever the verdict."""
    base, edit, rules = option.base, option.plan.edit, option.base.problem.rules
    assert base.baseline
    proposal = base.proposal
    if base.verdict == "unchanged":
        unproven = [one for one in base.baseline.free if one not in base.kept]
        unsolved = {case: kind for case, kind in proposal.unfixed.items() if kind == "unsolved"}
        proposal = replace(proposal, unproven=unproven, for_cache=(), context=(), unfixed=unsolved)
    # The text's own effect is taken out, so that the figures are those of this edit.
    sides = found.comparison.original, _rounds(base), found.comparison.candidate
    original, before, after = (Measured.of(side, 0, rules.price, rules.mix) for side in sides)
    evidence = Evidence.of(
        edit,
        author=None,
        helped=[],
        harmed=found.worse,
        gain=round((after.score or 0) - (before.score or 0), 4) + 0.0,
        cost_share=(after.cost - before.cost) / (original.cost or 1),
        evidence="measured in the check",
        is_saving=True,
    )
    kept, examples = {**base.kept, edit: evidence}, {**proposal.examples, edit: []}
    # The first check gives the held-out figures. It must stay if the search learned from it.
    earlier = base.checks if len(base.checks) > 1 else ()
    return replace(
        base,
        verdict=found.verdict,
        why=found.why,
        proposal=replace(proposal, kept=kept, examples=examples),
        checks=[*earlier, (option.candidate, found)],
        original=found.comparison.original,
    )


def is_worth_more(outcome: Outcome, found: Judgement) -> bool:
    """Whether a checked option beats the text alone, which has passed a check too."""
    rules = outcome.problem.rules
    sides = found.comparison.original, _rounds(outcome), found.comparison.candidate
    original, before, after = (Measured.of(side, 0, rules.price, rules.mix) for side in sides)
    saving = (before.cost - after.cost) / (original.cost or 1)
    return saving > 0 and (after.score or 0) + (rules.rate or 0) * saving >= (before.score or 0)


def refusing(outcome: Outcome, option: Option, found: Judgement) -> Outcome:
    edit, why = option.plan.edit, found.why or "It is worth less than the text alone."
    reason = f"its check did not favour it. {why}".rstrip(".")
    refusal = Refusal.of(edit, ground="unconfirmed", reason=reason)
    refused = {**outcome.proposal.refused, edit: refusal}
    return replace(outcome, proposal=replace(outcome.proposal, refused=refused))


def _candidate(base: Outcome, plan: Plan) -> Candidate:
    return replace(base.ships.plus([plan.edit]), described=True)


def _rounds(outcome: Outcome) -> Rounds:
    """Returns the trials of what ships."""
    is_changed = outcome.verdict == "improved"
    return outcome.checks[-1][1].comparison.candidate if is_changed else outcome.original


def _option(base: Outcome, plan: Plan, rounds: Rounds, cases: Collection[str]) -> Option:
    """Applies the sample's change from the original to the original's figures on all `cases`."""
    rules, comparison = base.problem.rules, Comparison(base.original, rounds)
    paired = comparison.differences()
    whole, before, after = (
        Measured.of(side, 0, rules.price, rules.mix, only)
        for side, only in [(base.original, cases), (base.original, paired), (rounds, paired)]
    )
    changes, share = rules.mix.by_case(paired), after.cost / (before.cost or 1)
    deferred = [str(place.tool) for place in plan.edit.places]
    used = {call.tool for rollout in pooled(base.original) for call in rollout.trace.calls}
    deferral = Deferral(
        level=plan.level,
        shown=plan.shown,
        with_rules=[*plan.with_rules],
        is_stripped=base.verdict == "improved",
        loaded={**plan.loaded},
        deferred=len(deferred),
        untested=len({*deferred} - used),
        cases=len(changes),
        score_change=fmean(changes),
        error=0 if rules.deterministic else pstdev(changes) / math.sqrt(len(changes)),
        cost_share=share,
        extra_turns=(after.turns or 0) - (before.turns or 0),
        searches=fmean(len(rollout.trace.searches) for rollout in pooled(rounds)),
    )
    point = Point(
        number=0,
        edits=[],
        score=min(1, max(0, (whole.score or 0) + deferral.score_change)),
        cost_usd=whole.cost * share if rules.price.known else None,
        cost_tokens=None if rules.price.known else whole.cost * share,
        seconds=after.seconds or 0,
        instruction_tokens=base.ships.tokens,
        deferral=deferral,
    )
    return Option(base, plan, point, deferral)


def _on_the_frontier(outcome: Outcome, found: Sequence[Option], cases: Collection[str]) -> Options:
    """They follow the other points, which so keep their numbers."""
    assert outcome.baseline
    frontier = outcome.frontier or _only_the_original(outcome, cases)
    edits, options, held = [*frontier.edits], list[Option](), outcome.baseline.stripped.edits
    positions = {(e.text, *e.targets): n for n, e in enumerate(edits)}

    def position(edit: Edit) -> int:
        if (key := (edit.text, *edit.targets)) not in positions:
            positions[key] = len(edits)
            edits.append(FrontierEdit.of(edit, confirmed=edit in outcome.kept))
        return positions[key]

    for one in sorted(found, key=lambda one: one.deferral.cost_share):
        own = sorted(one.candidate.edits - held, key=lambda edit: edit.id)
        number = len(frontier.points) + len(options) + 1
        numbered = {"number": number, "edits": sorted(map(position, own))}
        options.append(replace(one, point=one.point.model_copy(update=numbered)))
    best = _best(outcome, options, cases)
    added = {
        "edits": edits,
        "points": [*frontier.points, *(one.point for one in options)],
        "deferring": best[0].point.number if best else None,
    }
    return Options(frontier.model_copy(update=added), options, best)


def _best(outcome: Outcome, options: Sequence[Option], cases: Collection[str]) -> list[Option]:
    """No case shows what a tool that none uses loses by being deferred.

    So every tool must be listed, and the agent must have held its score with none loaded.
    """
    rules, config = outcome.problem.rules, outcome.problem.config
    original, ships = (
        Measured.of(side, 0, rules.price, rules.mix, cases)
        for side in (outcome.original, _rounds(outcome))
    )
    most = (1 - MIN_SAVING) * ships.cost / (original.cost or 1)

    def holds(one: Deferral) -> bool:
        return -one.score_change <= rules.margin + _BY_CHANCE * one.error

    def worth(one: Option) -> float:
        """A difference in score that chance explains must not decide among them."""
        found = one.deferral
        change = max(0, abs(found.score_change) - _BY_CHANCE * found.error)
        return math.copysign(change, found.score_change) - config.rate * found.cost_share

    bare = (one.deferral for one in options if "used" not in one.deferral.loaded.values())
    listings = {one.shown.listing for one in bare if holds(one)} - {"none"}
    fitting = [
        one
        for one in options
        if one.deferral.shown.listing in listings
        if holds(one.deferral) and one.deferral.cost_share <= most
        if one.point.seconds <= (config.max_seconds or math.inf)
    ]
    return sorted(fitting, key=worth, reverse=True)


def _only_the_original(outcome: Outcome, cases: Collection[str]) -> Frontier:
    """The frontier of a run in which all text is held."""
    rules, tokens = outcome.problem.rules, outcome.ships.tokens
    found = Measured.of(outcome.original, tokens, rules.price, rules.mix, cases)
    figures = found.model_dump(include={*Point.model_fields})
    return Frontier(
        edits=[], points=[Point(number=1, edits=[], **figures)], recommended=1, chosen=1
    )
