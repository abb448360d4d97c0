"""Builds `result.json` from a search's outcome."""

from collections.abc import Collection, Mapping
from statistics import fmean
from typing import Any

from optimizer.config import AgentConfig, Config
from optimizer.evals.steps.step_case import StepCase
from optimizer.evaluation.comparison import Comparison, Measured, Rounds, ScoreChange, pooled
from optimizer.evaluation.tool_confusion import confusions
from optimizer.evaluation.unclear_replies import unclear_replies
from optimizer.evaluation.untested import untested_of
from optimizer.evaluation.verdict import Rules, missed_cache_minimum
from optimizer.rollouts.rollout import Spent
from optimizer.runs.build_clusters import clusters_of
from optimizer.runs.result import AgentResult, HeldOut, HeldText, Result, Steps, Unseen
from optimizer.search.findability import findability_of
from optimizer.search.outcome import Outcome
from optimizer.surface.edits import Edit
from optimizer.surface.held_text import Coverage
from optimizer.tool_search.findings import Findability
from optimizer.tool_search.registry import other_clients

Sides = Mapping[str, tuple[Rounds, int]]
"""The trials and the instruction tokens of `original`, `stripped` and `optimized`."""


def result_of(outcome: Outcome, config: Config, spent: Spent) -> Result:
    problem, baseline, log, sides = outcome.problem, outcome.baseline, outcome.log, _sides(outcome)
    rules, agents = problem.rules, config.need_agents().values()
    final = Comparison(sides["original"][0], sides["optimized"][0])
    is_changed = outcome.verdict in ("improved", "regressed")
    coverage = baseline.coverage if baseline else Coverage(())
    unfixed = {c: k for c, k in outcome.proposal.unfixed.items() if is_changed or k == "unsolved"}
    trials = {name: rounds for name, (rounds, _) in sides.items()}
    held = [one for one in outcome.held if one.instruction.text]
    checks = [found.summary(tried.tokens, rules) for tried, found in outcome.checks]
    result = Result(
        verdict=outcome.verdict,
        kept=[*outcome.kept.values()],
        **_figures(sides, rules),
        spent=spent,
        model=", ".join(map(model_name, agents)),
        harness=", ".join(map(harness_name, agents)),
        agent=next(iter(config.agents)) if len(config.agents) == 1 else None,
        agents=[_agent(name, config.agents[name], sides, rules) for name in rules.mix.weights],
        deterministic=rules.deterministic,
        seed=config.search.seed,
        cases=len(problem.cases),
        trials=len(final.candidate) or (1 if rules.deterministic else rules.min_rounds),
        change=_change(rules.mix.by_case(final.differences()), rules),
        margin=rules.margin,
        cache=rules.price.cache,
        cache_minimum=_missed_cache_minimum(outcome),
        unclear=unclear_replies(pooled([*final.original, *final.candidate])),
        checks=checks,
        drift=checks[-1].drift if is_changed else [],
        why=outcome.why,
        findability=_findability(outcome, config) if is_changed else [],
        failing_tools={**baseline.failing_tools} if baseline else {},
        cut_short=log.cut_short,
        held_out=_held_out(outcome),
        frontier=outcome.frontier,
        max_seconds=config.search.max_seconds,
        clusters=clusters_of(outcome, final),
        refused=[*outcome.proposal.refused.values()],
        held=[HeldText.of(one.instruction, reason=one.reason, why=one.why) for one in held],
        worse=outcome.checks[-1][1].worse if is_changed else [],
        unfixed={name: kind for name, kind in unfixed.items() if kind != "doubtful"},
        doubtful=[name for name, kind in unfixed.items() if kind == "doubtful"],
        untested=untested_of(problem.outline, coverage, problem.cases) if baseline else None,
        confusions=confusions(rules.mix.per_agent(problem.cases), trials),
        unlabelled=[case.id for case in problem.cases if case.is_unlabelled],
        steps=_steps(outcome),
        unscored=final.unscored,
        model_written=[case.id for case in problem.cases if case.written_by],
        opened=sorted({*problem.opened, *(case.key for case in outcome.opened)}),
        stopped=(str(outcome.stopped) or "Interrupted.") if outcome.stopped else None,
    )
    if result.steps:
        result.kept = [
            one.model_copy(update={"evidence": result.in_its_units(one.evidence, one.helped)})
            for one in result.kept
        ]
        result.refused = [
            one.model_copy(update={"reason": result.in_its_units(one.reason, one.cases)})
            for one in result.refused
        ]
    return result


def unseen(never: Mapping[str, Collection[Edit]], outcome: Outcome, config: Config) -> list[Unseen]:
    """Of the text that each agent's model was never shown, returns the original and the shipped."""
    agents, ships = config.need_agents(), outcome.ships.edits
    return [
        Unseen.of(edit, agent=name or harness_name(agents[name]), ships=edit in ships)
        for name, edits in never.items()
        for edit in sorted(edits, key=lambda edit: (edit.target, edit.text))
        if edit in ships or edit in outcome.problem.outline.original.edits
    ]


def model_name(agent: AgentConfig) -> str:
    return agent.model.removeprefix("own:") or "an unnamed model"


def harness_name(agent: AgentConfig) -> str:
    return "own" if agent.is_own else agent.harness


def _sides(outcome: Outcome) -> Sides:
    original = outcome.original, outcome.problem.outline.original.tokens
    stripped = outcome.stripped, outcome.baseline.stripped.tokens if outcome.baseline else 0
    checked = outcome.checks[-1][1].comparison.candidate if outcome.checks else ()
    optimized = () if outcome.stopped else checked, outcome.ships.tokens
    ships = original if outcome.verdict == "unchanged" else optimized
    return {"original": original, "stripped": stripped, "optimized": ships}


def _figures(sides: Sides, rules: Rules, only: Collection[str] | None = None) -> dict[str, Any]:
    return {name: Measured.of(*side, rules.price, rules.mix, only) for name, side in sides.items()}


def _findability(outcome: Outcome, config: Config) -> list[Findability]:
    assert outcome.baseline
    others = other_clients(config)
    return findability_of(
        outcome.problem, outcome.baseline, outcome.ships, outcome.original, others
    )


def _missed_cache_minimum(outcome: Outcome) -> int | None:
    if not outcome.checks:
        return None
    return missed_cache_minimum(outcome.checks[-1][1].comparison, outcome.problem.rules.price)


def _change(differences: list[float], rules: Rules) -> ScoreChange | None:
    return ScoreChange.of(differences, rules.deterministic) if differences else None


def _agent(name: str, settings: AgentConfig, sides: Sides, rules: Rules) -> AgentResult:
    final = Comparison(sides["original"][0], sides["optimized"][0])
    differences = rules.mix.of_agent(name, final.differences())
    return AgentResult(
        name=name,
        harness=harness_name(settings),
        model=model_name(settings),
        share=rules.mix.weights[name] / rules.mix.size,
        **_figures(sides, rules, differences),
        change=_change([*differences.values()], rules),
    )


def _steps(outcome: Outcome) -> Steps | None:
    problem, baseline = outcome.problem, outcome.baseline
    steps = {c.id: c for c in (*problem.cases, *problem.steps) if isinstance(c, StepCase)}
    trials = reversed(baseline.trials) if baseline else ()  # Later ones are retries of failures.
    replays = {r.case_id: r for tried, r in trials if tried == problem.outline.original}.values()
    agrees = [
        step.is_as_recorded(one.trace)
        for one in replays
        if (step := steps.get(problem.rules.mix.case_id(one.case_id))) and not one.error
    ]
    found = Steps(
        steps=len(steps),
        conversations=len({step.group for step in steps.values()}),
        without_outcome=sum(not step.succeeded for step in steps.values()),
        agreement=fmean(agrees) if agrees and not problem.steps else None,
        decide=not problem.steps,
    )
    return found if steps else None


def _held_out(outcome: Outcome) -> HeldOut | None:
    if outcome.stopped or not outcome.held_out:
        return None
    rules, original = outcome.problem.rules, outcome.problem.outline.original
    checks = ((tried, found.comparison) for tried, found in outcome.checks)
    candidate, first = next(checks, (original, Comparison(outcome.original, outcome.original)))
    names = dict.fromkeys(case.id for case in outcome.held_out)
    sides = {
        "original": (first.original, original.tokens),
        "optimized": (first.candidate, candidate.tokens),
    }
    cases = list(dict.fromkeys(map(rules.mix.case_id, names)))
    return HeldOut(cases=cases, **_figures(sides, rules, names))
