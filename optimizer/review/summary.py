"""From a search's outcome to its result."""

import json
from collections.abc import Collection, Mapping
from statistics import fmean
from typing import Any

from optimizer.config import AgentConfig, Config
from optimizer.models.prices import Price
from optimizer.review.confusions import confusions
from optimizer.review.result import (
    Agent,
    Change,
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
from optimizer.review.untested import untested_of
from optimizer.search.comparison import ByCase, Comparison, Figures
from optimizer.search.intervals import detectable_loss, paired_interval
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.state import Search
from optimizer.surface.edits import Edit
from optimizer.surface.held import Coverage


def summarize(problem: Problem, outcome: Outcome, config: Config, spent: Spent) -> Result:
    search, final = outcome.search, outcome.final or Comparison({}, {}, {})
    deterministic, agents = search.trials.deterministic, config.need_agents().values()
    sides = _sides(search, final)
    if outcome.ships_the_original:  # A name in words counts as text once it is in the source.
        sides["optimized"].instruction_tokens = search.original.tokens
    return Result(
        verdict=outcome.verdict,
        kept=_kept(problem, outcome),
        **sides,
        spent=spent,
        model=", ".join(map(model_name, agents)),
        harness=", ".join(map(harness_name, agents)),
        agent=next(iter(config.agents)) if len(config.agents) == 1 else None,
        agents=[_agent(name, config.agents[name], search, final) for name in search.mix.weights],
        deterministic=deterministic,
        seed=config.search.seed,
        cases=len(problem.cases),
        trials=1 if deterministic else problem.trials,
        change=None
        if outcome.verdict == "incomplete"
        else change_of(search.mix.by_case(final.differences()), deterministic),
        cut_short=outcome.cut_short,
        held_out=_held_out(outcome),
        frontier=_frontier(outcome),
        max_seconds=config.search.max_seconds,
        clusters=[Cluster(symptom=symptom, cases=cases) for symptom, cases in outcome.clusters],
        refused=[
            Refused(**_text(edit), ground=r.ground, reason=r.reason, cases=list(r.cases))
            for r in search.refusals
            for edit in r.edits
            if edit not in search.incumbent.edits
        ],
        held=[
            HeldText(**_text(held.instruction), reason=held.reason)
            for held in outcome.held
            if held.instruction.text
        ],
        worse=list(outcome.worse),
        unmended={regression.goal.case.id: regression.kind for regression in outcome.still_open},
        doubtful=list(outcome.doubtful),
        untested=untested_of(problem.outline, Coverage((), outcome.touched.values()), problem.cases)
        if outcome.touched
        else None,
        confusions=confusions(search.mix.pose(problem.cases), final),
        unlabelled=[case.id for case in problem.cases if case.is_unlabelled],
        unscored=final.unscored,
        model_written=[case.id for case in problem.cases if case.written_by],
        opened=sorted({*problem.opened, *(case.key for case in outcome.opened)}),
    )


def unseen(never: Mapping[str, Collection[Edit]], search: Search, config: Config) -> list[Unseen]:
    """Of the text that each agent's model was never shown, the original's and what ships."""
    agents, ships = config.need_agents(), search.incumbent.edits
    return [
        Unseen(**_text(edit), agent=name or harness_name(agents[name]), ships=edit in ships)
        for name, edits in never.items()
        for edit in sorted(edits, key=lambda edit: (edit.target, edit.text))
        if edit in ships or edit in search.original.edits
    ]


def model_name(agent: AgentConfig) -> str:
    return agent.model.removeprefix("own:") or "an unnamed model"


def harness_name(agent: AgentConfig) -> str:
    return "own" if agent.is_own else agent.harness


def _sides(search: Search, final: Comparison, only: set[str] | None = None) -> dict[str, Any]:
    return {
        "original": _measured(search, final.original, search.original.tokens, only),
        "stripped": _measured(search, final.stripped, search.stripped.tokens, only),
        "optimized": _measured(search, final.optimized, search.incumbent.tokens, only),
    }


def _measured(search: Search, trials: ByCase, tokens: int, only: set[str] | None) -> Measured:
    return measured(Figures.of(trials, search.price, only, search.mix), search.price, tokens)


def _agent(name: str, settings: AgentConfig, search: Search, final: Comparison) -> Agent:
    mix = search.mix
    differences = mix.of_agent(name, final.differences())
    return Agent(
        name=name,
        harness=harness_name(settings),
        model=model_name(settings),
        share=mix.weights[name] / mix.size,
        **_sides(search, final, set(mix.of_agent(name, final.original))),
        change=change_of(list(differences.values()), search.trials.deterministic),
    )


def measured(figures: Figures | None, price: Price, tokens: int) -> Measured:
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
    search = outcome.search
    authors = {idea.origin: idea.front.author for idea in problem.ideas}
    return [
        Kept(
            **_text(edit),
            author=authors.get(edit.origin) or None,
            mended=[goal.case.id for goal in finding.mended],
            harmed=[goal.case.id for goal in finding.harmed],
            gain=search.gain(finding),
            cost_share=search.cost_share(finding),
            evidence=str(evidence),
        )
        for finding in search.kept
        for edit, evidence in zip(finding.edits, finding.evidence, strict=True)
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


def _frontier(outcome: Outcome) -> Frontier | None:
    if (frontier := outcome.frontier) is None:
        return None
    priced, held = outcome.search.price.known, outcome.search.stripped.tokens
    confirmed = {
        edit: finding.confirmed
        for point in frontier.points
        for finding in filter(None, point.options)
        for edit in finding.edits
    }
    position = {edit: index for index, edit in enumerate(confirmed)}
    return Frontier(
        edits=[Offered(**_text(edit), confirmed=real) for edit, real in confirmed.items()],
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
        chosen=frontier.chosen,
    )


def change_of(differences: list[float], deterministic: bool) -> Change | None:
    if not differences:
        return None
    return Change(
        score=fmean(differences),
        interval=paired_interval(differences),
        detectable_loss=detectable_loss(differences, deterministic),
    )


def _held_out(outcome: Outcome) -> HeldOut | None:
    if not (outcome.final and outcome.before_repair and outcome.held_out):
        return None
    search, (candidate, trials) = outcome.search, outcome.before_repair
    names = [case.id for case in outcome.held_out]
    return HeldOut(
        cases=list(dict.fromkeys(map(search.mix.case_id, names))),
        original=_measured(search, trials.original, search.original.tokens, set(names)),
        optimized=_measured(search, trials.optimized, candidate.tokens, set(names)),
    )
