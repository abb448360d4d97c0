"""`stripback run`: check everything, run the loop, and write what came of it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from optimizer.agents.protocol import prompt_for
from optimizer.commands.check import due, inputs_of
from optimizer.commands.dry_run import make_plan
from optimizer.commands.idea import ideas_folder
from optimizer.config import Config
from optimizer.errors import InputError, TooManyErrors
from optimizer.evals.cases import Case
from optimizer.evaluation.check import rules_of
from optimizer.evaluation.health import BrokenOriginal
from optimizer.evaluation.trials import Trials
from optimizer.ideas.idea import Idea, read_ideas
from optimizer.progress import Progress
from optimizer.report.dry_run import Plan
from optimizer.report.wording import count
from optimizer.rollouts.store import Store
from optimizer.runs import history
from optimizer.runs.build_record import record_of
from optimizer.runs.build_result import summarize, unseen
from optimizer.runs.handover import Inputs
from optimizer.runs.past_decisions import Rejections
from optimizer.runs.previous_run import Predecessor, handover_of
from optimizer.runs.proxy_file import ProxyFile
from optimizer.runs.result import Result, Spent
from optimizer.runtime.eval_set import read_eval
from optimizer.runtime.outputs import write_outputs
from optimizer.runtime.preflight import preflight, start_other_servers
from optimizer.runtime.project import Project, open_project
from optimizer.runtime.session import Session, open_session, proposer_for
from optimizer.search.loop import optimize
from optimizer.search.memory import Start
from optimizer.search.outcome import Outcome
from optimizer.search.problem import Problem
from optimizer.surface.edits import Candidate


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
    eval_set, ideas = read_eval(config), read_ideas(ideas_folder(config))
    history.choose_folder(config.folder, options.out)
    if options.point is not None:
        history.check_point(options.out, options.point)
    async with open_project(config) as project:
        inputs = inputs_of(config, eval_set, ideas.values())
        if options.if_due:
            found = due(project, inputs, history.choose_folder(config.folder, options.out))
            if found.last and not found.reasons:
                return Ran(Result.read(found.last), found.last, was_due=False)
            if found.is_old and options.out and history.is_finished(options.out):
                raise InputError(
                    f"{options.out}: its old rollouts would be reused. Leave out --out."
                )
            progress.note(" ".join(["A run is due.", *found.reasons]))
        usable = preflight(project, eval_set, ideas, progress)
        await start_other_servers(project, usable, progress)
        # Chosen only now, as another job may have begun while the servers started.
        folder = history.choose_folder(config.folder, options.out)
        with history.open_store(folder) as store:
            if paid := store.spent()[0]:
                progress.note(f"Resuming {folder}, with {paid} rollouts paid for.")
            async with open_session(project, eval_set, store, progress, propose=True) as session:
                job = _Job(project, session, store, folder, inputs, options, progress)
                return Ran(await job.optimize(eval_set.cases, usable), folder)


async def dry_run(config: Config, out: Path | None, progress: Progress) -> Plan:
    """The same checks, but for the keys. It calls no model and no tool, and writes nothing."""
    eval_set, ideas = read_eval(config), read_ideas(ideas_folder(config))
    opened = history.opened_cases(config.folder, history.choose_folder(config.folder, out))
    async with open_project(config) as project:
        preflight(project, eval_set, ideas, progress)
        plan = make_plan(project, eval_set.cases, opened)
    for warning in plan.warnings:
        progress.warn(warning)
    return plan


@dataclass(frozen=True)
class _Job:
    project: Project
    session: Session
    store: Store
    folder: Path
    inputs: Inputs
    options: Options
    progress: Progress

    async def optimize(self, cases: Sequence[Case], ideas: Sequence[Idea]) -> Result:
        config, session, before = self.project.config, self.session, self._predecessor()
        problem = self._problem(cases, ideas, before.start(self.inputs) if before else None)
        trials = Trials(session.runner, problem.rules.deterministic)
        outcome = await optimize(problem, trials, self.progress)
        if isinstance(outcome.stopped, BrokenOriginal):
            self.store.forget_rollouts(problem.outline.original)
        elif isinstance(outcome.stopped, TooManyErrors):
            self.store.forget_errors()
        result = self._result(problem, outcome)
        if outcome.stopped:
            result.stopped = str(outcome.stopped) or "Interrupted."
        result.since = before.since(result, outcome, problem.outline) if before else None
        record = record_of(problem, outcome, self._proxy(outcome.ships))
        handover = handover_of(problem, outcome, self.inputs, self.store)
        study = outcome.frontier.study if outcome.frontier else None
        write_outputs(self.folder, result, record, handover, study, config)
        return result

    def _predecessor(self) -> Predecessor | None:
        """A run in a folder of the user's choosing stands alone, unless it is scheduled."""
        home, options, found = self.project.config.folder, self.options, None
        in_series = (
            options.if_due or self.folder.resolve().parent == (home / history.RUNS).resolve()
        )
        if not self.store.spent()[0]:
            if (
                in_series
                and not options.fresh
                and (last := history.last_finished(home, self.folder))
            ):
                found = Predecessor.of(last, self.folder, self.project, self.inputs, self.progress)
            self.store.record("predecessor", found and found.model_dump(mode="json"))
        if not (settled := self.store.fact("predecessor")):
            return None
        if options.fresh:
            raise InputError(
                f"{self.folder}: it began from an earlier run. Drop --fresh, or delete it."
            )
        found = Predecessor.model_validate(settled)
        self.progress.note(
            f"Starting from the run {Path(found.run).name}. --fresh starts from nothing."
        )
        return found

    def _problem(
        self, cases: Sequence[Case], ideas: Sequence[Idea], start: Start | None
    ) -> Problem:
        project, config, rejections = self.project, self.project.config, self._rejections()
        opened = self.store.settle("opened", history.opened_cases(config.folder, self.folder))
        for warning in make_plan(project, cases, opened, follows=bool(start)).warnings:
            self.progress.warn(warning)
        return Problem(
            outline=project.outline,
            cases=cases,
            ideas=[*filter(rejections.allows, ideas)],
            proposer=proposer_for(project, self.session, self.store),
            config=config.search,
            rules=rules_of(config, self.session.price, len(cases)),
            holdout=config.need_eval().holdout,
            opened=opened,
            budget=config.budget,
            point=self.options.point,
            point_edits=history.point_edits(self.folder, self.options.point),
            read_only=project.toolbox.read_only,
            restored=rejections.restored,
            rejected=rejections.edits,
            start=start,
            hold_back=self.session.budget.hold_back,
        )

    def _rejections(self) -> Rejections:
        today = Rejections.of(history.others(self.project.config.folder, self.folder))
        found = Rejections.model_validate(
            self.store.settle("rejections", today.model_dump(mode="json"))
        )
        if found.edits or found.restored:
            self.progress.note(
                f"From earlier reviews: {count(len(found.edits), 'rejected edit')} will not be "
                f"tried, and {count(len(found.restored), 'restored instruction')} will be held."
            )
        return found

    def _result(self, problem: Problem, outcome: Outcome) -> Result:
        config, runner, (rollouts, usd) = (
            self.project.config,
            self.session.runner,
            self.store.spent(),
        )
        result = summarize(problem, outcome, config, Spent(rollouts=rollouts, usd=usd))
        result.errors, result.blocked = {**runner.errors}, {**runner.blocked}
        result.unseen = unseen(
            runner.never_shown(), problem.outline.original, outcome.ships, config
        )
        result.tried = self.store.origins()
        return result

    def _proxy(self, optimized: Candidate) -> ProxyFile:
        surface, path = self.project.outline.render(optimized), self.project.config.path
        edited_tools, prompt = (
            self.project.edited_tools(optimized, surface),
            prompt_for(surface, self.session.prompts),
        )
        return ProxyFile.of(edited_tools, surface.instructions, prompt, path, self.folder)
