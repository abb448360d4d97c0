"""`stripback run`: check everything, run the loop, and write what came of it."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from optimizer.agents.protocol import prompt_for
from optimizer.config import Config
from optimizer.errors import Incomplete, Outage, suggestion
from optimizer.evals.cases import Case
from optimizer.files import digest, shipped
from optimizer.ideas.idea import Idea, edits_in, misfit, read_ideas
from optimizer.jobs import runs
from optimizer.jobs.plan import make_plan
from optimizer.jobs.progress import Progress
from optimizer.jobs.project import Project, open_project
from optimizer.jobs.rig import Rig, behaviour, check_fit, open_rig, read_eval
from optimizer.models.protocol import Request
from optimizer.review.outputs import write_outputs
from optimizer.review.plan import Plan
from optimizer.review.proxy_file import ProxyFile
from optimizer.review.result import Result, Spent
from optimizer.review.summary import summarize, unseen
from optimizer.rollouts.store import Store
from optimizer.search.loop import optimize
from optimizer.search.outcome import Outcome, Problem
from optimizer.search.proposer import Proposer
from optimizer.search.state import Search
from optimizer.search.trials import Trials
from optimizer.shaping.kinds import action_of, actions_of
from optimizer.shaping.structure import OtherServer
from optimizer.surface.edits import BARE
from optimizer.surface.held import is_pinned


async def run(
    config: Config, out: Path | None, progress: Progress, point: int | None = None
) -> tuple[Result, Path]:
    eval_, ideas = read_eval(config), _read_ideas(config)
    folder = runs.choose_folder(config.folder, out)
    if point is not None:
        runs.check_point(out, point)
    async with open_project(config) as project:
        usable = _check(project, eval_.cases, ideas, progress)
        await _start_other_servers(project, usable, progress)
        with closing(Store(runs.create(folder))) as store:
            if paid := store.spent()[0]:
                progress.note(f"Resuming {folder}, with {paid} rollouts paid for.")
            async with open_rig(project, eval_, store, progress, propose=True) as rig:
                opened = store.settle("opened", runs.opened_cases(config.folder, folder))
                for warning in make_plan(project, eval_.cases, opened).warnings:
                    progress.warn(warning)
                problem = Problem(
                    project.outline,
                    eval_.cases,
                    usable,
                    _proposer(project, rig, store),
                    config.need_eval().trials,
                    config.need_eval().holdout,
                    opened,
                    config.budget,
                    point,
                    project.toolbox.read_only,
                )
                return await _search(project, problem, rig, store, folder, progress), folder


async def dry_run(config: Config, out: Path | None, progress: Progress) -> Plan:
    """The same checks, but for the keys. It calls no model and no tool, and writes nothing."""
    eval_, ideas = read_eval(config), _read_ideas(config)
    opened = runs.opened_cases(config.folder, runs.choose_folder(config.folder, out))
    async with open_project(config) as project:
        _check(project, eval_.cases, ideas, progress)
        return make_plan(project, eval_.cases, opened)


def _check(
    project: Project, cases: Sequence[Case], ideas: dict[Path, Idea], progress: Progress
) -> list[Idea]:
    """Returns the ideas that can apply."""
    check_fit(project, cases, progress)
    _check_pins(project, progress)
    return _fitting(ideas, project, progress)


async def _search(
    project: Project, problem: Problem, rig: Rig, store: Store, folder: Path, progress: Progress
) -> Result:
    config, runner = project.config, rig.runner
    trials = Trials(runner, config.need_agent().deterministic)
    original = project.outline.original
    outcome = Outcome(Search(trials, config.search, rig.price, progress, original, mix=rig.mix))
    stopped = None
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
    study = outcome.frontier.study if outcome.frontier else None
    optimized = outcome.search.incumbent
    front, surface = project.front(optimized), project.outline.render(optimized)
    prompt = prompt_for(surface, rig.prompts)
    proxy = ProxyFile.of(front, surface.instructions, prompt, config.path, folder)
    write_outputs(folder, result, project.outline, optimized, study, (front, proxy))
    return result


async def _start_other_servers(project: Project, ideas: Sequence[Idea], progress: Progress) -> None:
    """Now, so that a command which will not start is found before any money is spent."""
    for idea in ideas if "structure" in project.config.search.channels else ():
        for edit in edits_in(idea, project.outline.tools):
            if isinstance(action := action_of(edit), OtherServer):
                progress.note(f"Starting `{' '.join(action.command)}` for {idea.origin}.")
                await project.toolbox.start_others(actions_of([edit]))


def _read_ideas(config: Config) -> dict[Path, Idea]:
    beside = config.folder / "ideas"
    return read_ideas(config.search.ideas or (beside if beside.is_dir() else shipped("ideas")))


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
    for pin in project.config.search.pin:
        if not any(
            is_pinned(pin, e.text, place) for e in outline.instructions for place in e.places
        ):
            hint = suggestion(pin, outline.targets) if ":" in pin else "Quote part of one sentence."
            progress.warn(f'{project.config.path}: search.pin: "{pin}" matches nothing. {hint}')


def _proposer(project: Project, rig: Rig, store: Store) -> Proposer | None:
    model, settings = rig.proposer, project.config.proposer
    if model is None or settings is None:
        return None

    async def ask(prompt: str) -> str:
        key = digest([behaviour(settings), prompt])
        if store.proposal(key) is None:
            try:
                store.add_proposal(key, prompt, (await model.reply(Request(prompt))).text)
            except Outage as outage:
                raise Incomplete(f"The proposer failed: {outage}.") from None
        # Two clusters may ask the same at once. Both get the reply that a resumed run would.
        return store.proposal(key) or ""

    return Proposer(ask, rig.prompts, {t["name"]: t for t in project.outline.render(BARE).tools})
