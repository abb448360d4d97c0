"""`stripback measure`: checks a reviewer's selection as the run checked its own candidate."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from optimizer.agents.search_clients import deferring_clients
from optimizer.evals.cases import Case
from optimizer.evaluation.check import Check
from optimizer.evaluation.comparison import Measured, ScoreChange, pooled
from optimizer.evaluation.findability import (
    findability,
    first_rounds,
    offer_of,
    queries_of,
    unless_lost,
)
from optimizer.evaluation.trials import Trials
from optimizer.evaluation.unclear_replies import unclear_replies
from optimizer.evaluation.verdict import Judgement, Rules, missed_cache_minimum
from optimizer.progress import Progress
from optimizer.rollouts.concurrency import gather_all
from optimizer.rollouts.rollout import Draw, Rollout, RolloutSource
from optimizer.runs.build_result import harness_name, model_name
from optimizer.runs.folder import RunFolder
from optimizer.runs.history import open_store
from optimizer.runs.result import AgentResult
from optimizer.runs.review import Measurement
from optimizer.runs.stored_patch import source_state
from optimizer.runtime.eval_set import read_eval, with_steps
from optimizer.runtime.outputs import write_outputs
from optimizer.runtime.project import open_project
from optimizer.runtime.session import Session, open_session
from optimizer.runtime.verdict_inputs import config_as_run, note_inputs
from optimizer.shaping.registry import actions_of
from optimizer.surface.edits import Candidate

Advance = Callable[[int, int], None]
"""Takes the trials that are done, and the fewest that the check will take."""


async def measure_selection(
    folder: Path,
    config_path: Path | None,
    progress: Progress,
    shown: str | None = None,
    advance: Advance = lambda _done, _least: None,
) -> Measurement:
    """Judges anew each time. The store has the trials that still hold, so only others are paid."""
    run = RunFolder(folder)
    run.require_finished()
    config, selection = config_as_run(run, run.config(config_path)), run.selection
    seen = run.review.inputs
    note_inputs(run, config)
    run.require_shown(shown)
    if run.review.inputs != seen:  # The reports say so even if this is cancelled.
        write_outputs(run, config)
    state = run.state
    if state.changed:
        progress.note(f"The last verdict is stale: {state.what_changed}.")
    elif state.measurement and state.is_from_the_run:
        progress.note(
            "This is what the run itself checked, on the same model, price, cases and margin. "
            "`stripback check` says whether anything else calls for a new run."
        )
        return state.measurement
    elif state.measurement and (run.review.applied or source_state(run, config).has_patch):
        progress.note("The source has the patch, so this is the verdict from before it went in.")
        return state.measurement
    eval_set = read_eval(config)
    async with open_project(config) as project:
        eval_set = with_steps(eval_set, project)
        run.require_surface(project.outline.surface)
        await project.toolbox.start_replacements(actions_of(selection.edits))
        with open_store(folder) as store:
            async with open_session(project, eval_set, progress, store) as session:
                paid = session.runner.count
                progress.stage("checking the selection against the original")
                found = await _check(run, session, advance)
                if session.runner.count == paid:
                    progress.note("The run's store had every trial, so nothing was spent.")
    latest = RunFolder(folder)  # The reviewer may have gone on deciding.
    latest.review.measurements[selection.id] = found
    note_inputs(latest, run.config(config_path))
    write_outputs(latest, config)
    if latest.selection != selection:
        progress.warn("The selection changed meanwhile. This verdict was for the earlier one.")
    return found


async def _check(run: RunFolder, session: Session, advance: Advance) -> Measurement:
    cases, mix = session.cases, session.rules.mix
    held_out = run.result.held_out.cases if run.result.held_out else ()
    rules = replace(
        session.rules,
        held_out=[case.id for case in cases if mix.case_id(case.id) in held_out],
        changed_tools=run.outline.changed_tools(run.selection),
    )
    least = 2 * len(cases) * (1 if rules.deterministic else rules.min_rounds)
    trials = Trials(_Counted(session.runner, least, advance), rules.deterministic)
    judged = await Check(trials, run.outline.original, cases).run(run.selection, rules)
    if clients := deferring_clients(session.project.config):
        outline, read_only = run.outline, session.project.toolbox.read_only
        sides = offer_of(outline, outline.original), offer_of(outline, run.selection, read_only)
        queries = queries_of(cases, first_rounds(judged.comparison.original))
        judged = unless_lost(judged, findability(clients, (), mix, sides, queries))
    if not run.outline.changed_places(run.selection):  # Any difference is noise.
        judged = replace(judged, verdict="unchanged", why="It is the original.")
    return _measurement(run, session, judged, rules)


def _measurement(run: RunFolder, session: Session, judged: Judgement, rules: Rules) -> Measurement:
    sides, mix = judged.comparison, rules.mix
    before, after = run.outline.original.tokens, run.selection.tokens
    agents, figures = session.project.config.need_agents(), judged.summary(after, rules)

    def of_agent(name: str) -> AgentResult:
        own = mix.of_agent(name, sides.differences())
        return AgentResult(
            name=name,
            harness=harness_name(agents[name]),
            model=model_name(agents[name]),
            share=mix.weights[name] / mix.size,
            original=Measured.of(sides.original, before, rules.price, mix, own),
            stripped=Measured(instruction_tokens=run.result.stripped.instruction_tokens),
            optimized=Measured.of(sides.candidate, after, rules.price, mix, own),
            change=ScoreChange.of([*own.values()], rules.deterministic) if own else None,
        )

    return Measurement(
        verdict=judged.verdict,
        optimized=figures.candidate,
        change=figures.change,
        worse=judged.worse,
        why=judged.why,
        drift=figures.drift,
        inputs=run.review.inputs,
        original=Measured.of(sides.original, before, rules.price, mix),
        agents=[*map(of_agent, mix.weights)],
        checks=[figures],
        model=", ".join(map(model_name, agents.values())),
        harness=", ".join(map(harness_name, agents.values())),
        cases=len(session.cases) // mix.size,
        trials=figures.rounds,
        margin=rules.margin,
        deterministic=rules.deterministic,
        cache=rules.price.cache,
        cache_minimum=missed_cache_minimum(sides, rules.price),
        unclear=unclear_replies(pooled([*sides.original, *sides.candidate])),
        unscored=sides.unscored,
    )


class _Counted:
    """Reports each trial as it ends, whether it is paid for now or comes from the store."""

    def __init__(self, source: RolloutSource, least: int, advance: Advance) -> None:
        self._source, self._least, self._advance = source, least, advance
        self._asked = self._done = 0
        advance(0, least)

    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        async def one(case: Case) -> Rollout:
            [rollout] = await self._source.rollouts(candidate, [case], draw)
            self._done += 1
            self._advance(self._done, max(self._asked, self._least))
            return rollout

        self._asked += len(cases)
        return await gather_all(map(one, cases))
