"""From a search's outcome to its result."""

import json
from collections.abc import Collection, Mapping
from statistics import fmean
from typing import Any

from optimizer.config import AgentConfig, Config
from optimizer.evaluation.comparison import Comparison, Figures, Rounds
from optimizer.evaluation.tool_confusion import confusions
from optimizer.evaluation.verdict import Judgement, Rules
from optimizer.models.prices import Price
from optimizer.runs.result import (
    Agent,
    Change,
    Checked,
    Cluster,
    Frontier,
    HeldOut,
    HeldText,
    Kept,
    Measured,
    Offered,
    Point,
    Refused,
    Result,
    Spent,
    Unseen,
)
from optimizer.search.outcome import Outcome
from optimizer.search.problem import Problem
from optimizer.stats.intervals import detectable_loss, paired_interval
from optimizer.surface.edits import Candidate, Edit
from optimizer.surface.held_text import Coverage
from optimizer.surface.untested import untested_of

Sides = Mapping[str, tuple[Rounds, int]]
"""By name, the trials and the instruction tokens of the original, stripped and optimized."""


def summarize(problem: Problem, outcome: Outcome, config: Config, spent: Spent) -> Result:
    rules, agents, baseline = problem.rules, config.need_agents().values(), outcome.baseline
    sides, is_done = _sides(problem, outcome), outcome.verdict != "incomplete"
    final = Comparison(sides["original"][0], sides["optimized"][0])
    last = outcome.checks[-1][1] if is_done and outcome.checks else None
    proposal, is_changed = outcome.proposal, outcome.verdict != "unchanged"
    coverage = Coverage((), baseline.touched.values() if baseline else ())
    still_open = {
        name: kind
        for name, kind in (proposal.still_open.items() if proposal else ())
        if is_changed or kind == "unsolved"
    }
    return Result(
        verdict=outcome.verdict,
        kept=_kept(problem, outcome),
        **_figures(sides, rules),
        spent=spent,
        model=", ".join(map(model_name, agents)),
        harness=", ".join(map(harness_name, agents)),
        agent=next(iter(config.agents)) if len(config.agents) == 1 else None,
        agents=[_agent(name, config.agents[name], sides, rules) for name in rules.mix.weights],
        deterministic=rules.deterministic,
        seed=config.search.seed,
        cases=len(problem.cases),
        trials=len(final.candidate) or (1 if rules.deterministic else rules.least_rounds),
        change=change_of(rules.mix.by_case(final.differences()), rules.deterministic),
        margin=rules.margin,
        checks=[checked(found, tried.tokens, rules) for tried, found in outcome.checks],
        why=outcome.why if is_done else "",
        failing_tools={**baseline.failing_tools} if baseline else {},
        cut_short=outcome.cut_short,
        held_out=_held_out(problem, outcome) if is_done else None,
        frontier=_frontier(problem, outcome),
        max_seconds=config.search.max_seconds,
        clusters=[Cluster(symptom=symptom, cases=cases) for symptom, cases, _ in outcome.clusters],
        refused=[
            Refused(**_text(edit), ground=r.ground, reason=r.reason, cases=list(r.cases))
            for r in outcome.refusals
            for edit in r.edits
        ],
        held=[
            HeldText(**_text(held.instruction), reason=held.reason)
            for held in outcome.held
            if held.instruction.text
        ],
        worse=last.worse if last and is_changed else [],
        unmended={name: kind for name, kind in still_open.items() if kind != "doubtful"},
        doubtful=[name for name, kind in still_open.items() if kind == "doubtful"],
        untested=untested_of(problem.outline, coverage, problem.cases) if baseline else None,
        confusions=confusions(
            rules.mix.per_agent(problem.cases), {k: v[0] for k, v in sides.items()}
        ),
        unlabelled=[case.id for case in problem.cases if case.is_unlabelled],
        unscored=final.unscored,
        model_written=[case.id for case in problem.cases if case.written_by],
        opened=sorted({*problem.opened, *(case.key for case in outcome.opened(problem))}),
    )


def checked(found: Judgement, tokens: int, rules: Rules) -> Checked:
    comparison = found.comparison
    change = change_of(rules.mix.by_case(comparison.differences()), rules.deterministic)
    assert change
    return Checked(
        candidate=measured(comparison.candidate, tokens, rules),
        change=change,
        loss_at_most=found.at_most,
        rounds=len(comparison.candidate),
        own_errors=comparison.own_errors,
    )


def unseen(
    never: Mapping[str, Collection[Edit]], original: Candidate, shipped: Candidate, config: Config
) -> list[Unseen]:
    """Of the text that each agent's model was never shown, the original's and what ships."""
    agents, ships = config.need_agents(), shipped.edits
    return [
        Unseen(**_text(edit), agent=name or harness_name(agents[name]), ships=edit in ships)
        for name, edits in never.items()
        for edit in sorted(edits, key=lambda edit: (edit.target, edit.text))
        if edit in ships or edit in original.edits
    ]


def model_name(agent: AgentConfig) -> str:
    return agent.model.removeprefix("own:") or "an unnamed model"


def harness_name(agent: AgentConfig) -> str:
    return "own" if agent.is_own else agent.harness


def _sides(problem: Problem, outcome: Outcome) -> Sides:
    is_done, baseline = outcome.verdict != "incomplete", outcome.baseline
    original = outcome.original if is_done else (), problem.outline.original.tokens
    checked = outcome.checks[-1][1].comparison.candidate if is_done and outcome.checks else ()
    return {
        "original": original,
        "stripped": (outcome.stripped, baseline.stripped.tokens if baseline else 0),
        "optimized": original
        if outcome.verdict == "unchanged"
        else (checked, outcome.ships.tokens),
    }


def _figures(sides: Sides, rules: Rules, only: Collection[str] | None = None) -> dict[str, Any]:
    return {name: measured(*side, rules, only) for name, side in sides.items()}


def _agent(name: str, settings: AgentConfig, sides: Sides, rules: Rules) -> Agent:
    final = Comparison(sides["original"][0], sides["optimized"][0])
    differences = rules.mix.of_agent(name, final.differences())
    return Agent(
        name=name,
        harness=harness_name(settings),
        model=model_name(settings),
        share=rules.mix.weights[name] / rules.mix.size,
        **_figures(sides, rules, differences),
        change=change_of(list(differences.values()), rules.deterministic),
    )


def measured(
    rounds: Rounds, tokens: int, rules: Rules, only: Collection[str] | None = None
) -> Measured:
    return as_measured(Figures.of(rounds, rules.price, only, rules.mix), rules.price, tokens)


def as_measured(figures: Figures | None, price: Price, tokens: int) -> Measured:
    if figures is None:
        return Measured(instruction_tokens=tokens)
    return Measured(
        score=figures.score,
        cost_usd=figures.cost if price.known else None,
        instruction_tokens=tokens,
        interval=figures.interval,
        cost_tokens=None if price.known else figures.cost,
        seconds=figures.seconds,
        turns=figures.turns,
    )


def _kept(problem: Problem, outcome: Outcome) -> list[Kept]:
    authors = {idea.origin: idea.front.author for idea in problem.ideas}
    return [
        Kept(
            **_text(one.edit),
            author=authors.get(one.edit.origin) or None,
            mended=[*one.helped],
            harmed=[*one.harmed],
            gain=round(one.gain, 4) + 0.0,
            cost_share=one.cost_share,
            evidence=str(one),
            probability=one.chance,
            passes_with=(sum(r.passed for r in one.with_it), len(one.with_it)),
            passes_without=(sum(r.passed for r in one.without), len(one.without)),
        )
        for one in outcome.kept
    ]


def _text(edit: Edit) -> dict[str, Any]:
    return {
        "channel": edit.channel,
        "target": edit.target,
        "text": edit.text,
        "origin": edit.origin,
        "targets": edit.targets,
        "tokens": edit.tokens,
        "sources": list(edit.sources),
        "settings": dict(edit.settings),
        "edit": json.loads(edit.action) if edit.action else None,
    }


def _frontier(problem: Problem, outcome: Outcome) -> Frontier | None:
    if not ((frontier := outcome.frontier) and outcome.baseline):
        return None
    priced, held = problem.rules.price.known, outcome.baseline.stripped.tokens
    edits = dict.fromkeys(edit for point in frontier.points for edit in point.edits)
    position = {edit: index for index, edit in enumerate(edits)}
    return Frontier(
        edits=[Offered(**_text(edit), confirmed=edit in frontier.sure) for edit in edits],
        points=[
            Point(
                number=number,
                edits=sorted(position[edit] for edit in point.edits),
                score=point.score,
                cost_usd=point.cost if priced else None,
                cost_tokens=None if priced else point.cost,
                seconds=point.seconds,
                instruction_tokens=held + point.tokens,
            )
            for number, point in enumerate(frontier.points, 1)
        ],
        recommended=frontier.recommended,
        chosen=problem.point or frontier.recommended,
    )


def change_of(differences: list[float], deterministic: bool) -> Change | None:
    if not differences:
        return None
    return Change(
        score=fmean(differences),
        interval=paired_interval(differences),
        detectable_loss=detectable_loss(differences, deterministic),
    )


def _held_out(problem: Problem, outcome: Outcome) -> HeldOut | None:
    if not outcome.held_out:
        return None
    rules, original = problem.rules, problem.outline.original
    checks = ((tried, found.comparison) for tried, found in outcome.checks)
    candidate, first = next(checks, (original, Comparison(outcome.original, outcome.original)))
    names = dict.fromkeys(case.id for case in outcome.held_out)
    return HeldOut(
        cases=list(dict.fromkeys(map(rules.mix.case_id, names))),
        original=measured(first.original, original.tokens, rules, names),
        optimized=measured(first.candidate, candidate.tokens, rules, names),
    )
