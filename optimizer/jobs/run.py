"""`stripback run`: check everything, run the loop, and write what came of it."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from optimizer.agents.protocol import prompt_for
from optimizer.config import Config, SearchConfig
from optimizer.errors import Incomplete, suggestion
from optimizer.ideas.idea import Idea, edits_in, misfit, read_ideas
from optimizer.jobs import runs
from optimizer.jobs.due import due, inputs_of
from optimizer.jobs.evalset import Eval, check_fit, read_eval
from optimizer.jobs.ideas import ideas_folder
from optimizer.jobs.plan import make_plan
from optimizer.jobs.progress import Progress
from optimizer.jobs.project import Project, open_project
from optimizer.jobs.rejections import Rejections
from optimizer.jobs.rig import Rig, open_rig, proposer_for
from optimizer.jobs.succession import Predecessor
from optimizer.review.handover import Handover, Inputs
from optimizer.review.outputs import write_outputs
from optimizer.review.plan import Plan
from optimizer.review.proxy_file import ProxyFile
from optimizer.review.record import Record
from optimizer.review.recording import Timeline, record_of
from optimizer.review.result import Result, Spent
from optimizer.review.summary import summarize, unseen
from optimizer.review.wording import count
from optimizer.rollouts.store import Store
from optimizer.search.loop import optimize
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.remembering import remember
from optimizer.search.state import Search
from optimizer.search.trials import Trials
from optimizer.shaping.kinds import action_of, actions_of
from optimizer.shaping.structure import OtherServer
from optimizer.surface.held import is_pinned


@dataclass(frozen=True)
class Options:
    out: Path | None = None
    point: int | None = None
    if_due: bool = False
    fresh: bool = False


@dataclass(frozen=True)
class Ran:
    result: Result
    folder: Path
    was_due: bool = True
    """If not, nothing was run, and this is the last run."""


async def run(config: Config, options: Options, progress: Progress) -> Ran:
    eval_, ideas = read_eval(config), read_ideas(ideas_folder(config))
    runs.choose_folder(config.folder, options.out)
    if options.point is not None:
        runs.check_point(options.out, options.point)
    async with open_project(config) as project:
        inputs, usable = (
            inputs_of(config, eval_, ideas.values()),
            _check(project, eval_, ideas, progress),
        )
        await _start_other_servers(project, usable, progress)
        if options.if_due:
            found = due(project, inputs, runs.choose_folder(config.folder, options.out))
            if found.last and not found.reasons:
                return Ran(Result.read(found.last), found.last, was_due=False)
            progress.note(" ".join(["A run is due.", *found.reasons]))
        # Chosen only now, as another job may have begun while the servers started.
        folder = runs.choose_folder(config.folder, options.out)
        with runs.open_store(folder) as store:
            if paid := store.spent()[0]:
                progress.note(f"Resuming {folder}, with {paid} rollouts paid for.")
            async with open_rig(project, eval_, store, progress, propose=True) as rig:
                before = _predecessor(project, inputs, folder, options, store, progress)
                opened = store.settle("opened", runs.opened_cases(config.folder, folder))
                for warning in make_plan(
                    project, eval_.cases, opened, follows=bool(before)
                ).warnings:
                    progress.warn(warning)
                rejections = _rejections(config, folder, store, progress)
                problem = Problem(
                    project.outline,
                    eval_.cases,
                    list(filter(rejections.allows, usable)),
                    proposer_for(project, rig, store),
                    config.need_eval().trials,
                    config.need_eval().holdout,
                    opened,
                    config.budget,
                    options.point,
                    project.toolbox.read_only,
                    rejections.restored,
                    rejections.edits,
                    before.start(inputs) if before else None,
                    rig.allowance.hold_back,
                )
                result, outcome, record = await _search(
                    project, problem, rig, store, folder, progress
                )
                result.since = before.since(result, outcome, project.outline) if before else None
                study = outcome.frontier.study if outcome.frontier else None
                write_outputs(
                    folder, result, record, _handover(outcome, inputs, store), study, config
                )
                return Ran(result, folder)


async def dry_run(config: Config, out: Path | None, progress: Progress) -> Plan:
    """The same checks, but for the keys. It calls no model and no tool, and writes nothing."""
    eval_, ideas = read_eval(config), read_ideas(ideas_folder(config))
    opened = runs.opened_cases(config.folder, runs.choose_folder(config.folder, out))
    async with open_project(config) as project:
        _check(project, eval_, ideas, progress)
        return make_plan(project, eval_.cases, opened)


def _check(
    project: Project, eval_: Eval, ideas: dict[Path, Idea], progress: Progress
) -> list[Idea]:
    """Returns the ideas that can apply."""
    check_fit(project, eval_, progress)
    _check_pins(project, progress)
    return _fitting(ideas, project, progress)


async def _search(
    project: Project, problem: Problem, rig: Rig, store: Store, folder: Path, progress: Progress
) -> tuple[Result, Outcome, Record]:
    config, runner = project.config, rig.runner
    trials = Trials(runner, config.need_agent().deterministic)
    original = project.outline.original
    outcome = Outcome(Search(trials, config.search, rig.price, progress, original, mix=rig.mix))
    timeline, stopped = Timeline(outcome.search), None
    try:
        await optimize(problem, outcome)
    except Incomplete as stop:
        stopped = str(stop)
    except asyncio.CancelledError:
        stopped = "Interrupted."
    rollouts, usd = store.spent()
    result = summarize(problem, outcome, config, Spent(rollouts=rollouts, usd=usd))
    result.stopped, result.errors, result.blocked = stopped, {**runner.errors}, {**runner.blocked}
    result.unseen = unseen(runner.never_shown(), outcome.search, config)
    result.tried = store.origins()
    optimized = outcome.search.incumbent
    front, surface = project.front(optimized), project.outline.render(optimized)
    prompt = prompt_for(surface, rig.prompts)
    proxy = ProxyFile.of(front, surface.instructions, prompt, config.path, folder)
    return result, outcome, record_of(problem, outcome, proxy, timeline)


def _predecessor(
    project: Project,
    inputs: Inputs,
    folder: Path,
    options: Options,
    store: Store,
    progress: Progress,
) -> Predecessor | None:
    """A run in a folder of the user's choosing stands alone, unless it is scheduled."""
    config, found = project.config, None
    in_series = options.if_due or folder.resolve().parent == (config.folder / runs.RUNS).resolve()
    is_new = not (store.spent()[0] or options.fresh)
    if in_series and is_new and (last := runs.last_finished(config.folder, folder)):
        found = Predecessor.of(last, folder, project, inputs, progress)
    if not (settled := store.settle("predecessor", found and found.model_dump(mode="json"))):
        return None
    found = Predecessor.model_validate(settled)
    progress.note(
        f"Starting from the run {Path(found.run).name}. --fresh would start from nothing."
    )
    return found


def _handover(outcome: Outcome, inputs: Inputs, store: Store) -> Handover | None:
    if outcome.verdict == "incomplete":
        return None
    # A run that is only written anew, from its store, is no younger for it.
    ended = store.settle(f"ended after {store.spent()[0]}", datetime.now(UTC).isoformat())
    return Handover(
        ended=ended, inputs=inputs, tried_all_ideas=not outcome.cut_short, memory=remember(outcome)
    )


def _rejections(config: Config, folder: Path, store: Store, progress: Progress) -> Rejections:
    today = Rejections.of(runs.others(config.folder, folder)).model_dump(mode="json")
    found = Rejections.model_validate(store.settle("rejections", today))
    if found.edits or found.restored:
        progress.note(
            f"From earlier reviews: {count(len(found.edits), 'rejected edit')} will not be tried, "
            f"and {count(len(found.restored), 'restored instruction')} will be held."
        )
    return found


async def _start_other_servers(project: Project, ideas: Sequence[Idea], progress: Progress) -> None:
    """Now, so that a command which will not start is found before any money is spent."""
    for idea in ideas if "structure" in project.config.search.channels else ():
        for edit in edits_in(idea, project.outline.tools):
            if isinstance(action := action_of(edit), OtherServer):
                progress.note(f"Starting `{' '.join(action.command)}` for {idea.origin}.")
                await project.toolbox.start_others(actions_of([edit]))


def _fitting(ideas: dict[Path, Idea], project: Project, progress: Progress) -> list[Idea]:
    fitting, outline = [], project.outline
    for path, idea in ideas.items():
        if problem := misfit(idea, outline.tools, outline.targets, project.toolbox.read_only):
            progress.warn(f"{path} is skipped: {problem}")
        else:
            fitting.append(idea)
    unworded = sum(not (idea.front.instruction or idea.front.edit) for idea in fitting)
    if unworded and project.config.proposer is None:
        progress.note(
            f"{unworded} of {len(fitting)} ideas have no instruction, and need a [proposer]."
        )
    return fitting


def _check_pins(project: Project, progress: Progress) -> None:
    outline = project.outline
    for pattern in project.config.search.tools or ():
        if not any(map(SearchConfig(tools=[pattern]).optimizes, outline.tools)):
            hint = suggestion(pattern, outline.tools)
            progress.warn(
                f'{project.config.path}: search.tools: "{pattern}" matches nothing. {hint}'
            )
    for pin in project.config.search.pin:
        if not any(
            is_pinned(pin, e.text, place) for e in outline.instructions for place in e.places
        ):
            hint = suggestion(pin, outline.targets) if ":" in pin else "Quote part of one sentence."
            progress.warn(f'{project.config.path}: search.pin: "{pin}" matches nothing. {hint}')
