"""`stripback idea try`: one idea against the last run."""

from collections.abc import Collection, Sequence
from contextlib import closing
from pathlib import Path

from optimizer.commands import idea as ideas
from optimizer.config import Config
from optimizer.errors import Incomplete, InputError, one_line
from optimizer.evals.cases import Case
from optimizer.evaluation.check import rules_of
from optimizer.evaluation.trials import Trials
from optimizer.ideas.idea import Idea, edits_in, misfit
from optimizer.progress import Progress
from optimizer.rollouts.store import STORE_NAME, Store
from optimizer.runs import history
from optimizer.runs.build_result import model_name
from optimizer.runs.folder import RunFolder
from optimizer.runs.review import Try
from optimizer.runtime.eval_set import read_eval
from optimizer.runtime.project import Project, open_project
from optimizer.runtime.session import open_session, proposer_for
from optimizer.search.idea_trial import IdeaTrial, Use
from optimizer.search.problem import Problem
from optimizer.shaping.registry import actions_of
from optimizer.surface.edits import Candidate


async def try_idea(
    config: Config, name: str, folder: Path | None, rollouts: int, progress: Progress
) -> Try:
    idea, eval_set = ideas.named(config, name), read_eval(config)
    if not (idea.front.instruction or idea.front.edit or config.proposer):
        raise config.error("[proposer]", f'missing, and "{idea.name}" has no instruction. Add one.')
    run = RunFolder(folder or _last_run(config))
    run.need_finished()
    with closing(Store(run.path / STORE_NAME)) as paid:
        calling = paid.cases_calling(idea.front.tools)
    budget = config.budget.model_copy(update={"rollouts": rollouts})
    async with open_project(config.model_copy(update={"budget": budget})) as project:
        outline, read_only, base = project.outline, project.toolbox.read_only, _base(run, project)
        if fault := misfit(idea, outline.tools, outline.targets, read_only):
            raise InputError(f"{idea.origin}: {fault}")
        await project.toolbox.start_others(
            actions_of([*base.edits, *edits_in(idea, outline.tools)])
        )
        with closing(Store()) as store:
            async with open_session(project, eval_set, store, progress, propose=True) as session:
                # What an idea is tuned on can no longer be held out.
                hidden = run.result.held_out.cases if run.result.held_out else ()
                seen = [
                    c for c in eval_set.cases if c.id not in hidden or c.key in run.result.opened
                ]
                cases = sorted(session.mix.per_agent(seen), key=lambda case: case.id not in calling)
                rules = rules_of(config, session.price, len(eval_set.cases))
                proposer = proposer_for(project, session, store)
                problem = Problem(
                    outline, seen, [idea], proposer, config.search, rules, read_only=read_only
                )
                passing = [case for case in cases if case.id not in run.result.unmended]
                trial = IdeaTrial(problem, Trials(session.runner, rules.deterministic), progress)
                try:
                    await trial.run(_uses(idea, run, base, cases, calling), passing)
                except Incomplete:
                    if session.runner.count < rollouts:
                        raise
                    trial.said.append(f"{rollouts} rollouts did not settle it. Raise --rollouts.")
            spent = store.spent()
    nothing = "The run left no search case open, and kept no text that it could stand in for."
    found = Try(
        origin=idea.origin,
        model=", ".join(map(model_name, config.need_agents().values())),
        text=trial.edits[0].text if trial.edits else idea.front.instruction,
        promising=trial.promising,
        why=" ".join(trial.said) or nothing,
        cases=trial.helped,
        harmed=trial.harmed,
        rollouts=spent[0],
        usd=spent[1],
    )
    latest = RunFolder(run.path)  # A reviewer may have been at work.
    latest.review.tries.append(found)
    latest.save()
    return found


def _last_run(config: Config) -> Path:
    finished = filter(history.is_finished, history.listed(config.folder / history.RUNS))
    if found := next(finished, None):
        return found
    raise InputError(
        f"{config.folder / history.RUNS}: no finished run. Make one, or name it: --run."
    )


def _base(run: RunFolder, project: Project) -> Candidate:
    """What ships today. Once a run is applied, its text is the original."""
    if run.review.applied and project.outline.surface != run.record.surface:
        return project.outline.original.plus(edit for edit in run.selection.edits if edit.action)
    run.need_surface(project.outline.surface)
    return run.selection


def _uses(
    idea: Idea, run: RunFolder, base: Candidate, cases: Sequence[Case], calling: Collection[str]
) -> list[Use]:
    """The likeliest first."""

    def among(names: Collection[str]) -> list[Case]:
        return [case for case in cases if case.id in names]

    uses = [
        Use("fixes open cases", base, base, among({*run.result.unmended, *run.result.doubtful}))
    ]
    if idea.front.edit:
        uses.append(Use("saves cost", base, base, among(calling) or cases, is_saving=True))
    kept = zip(run.record.kept, run.result.kept, strict=True)
    for edit, told in sorted(kept, key=lambda pair: -pair[0].tokens):
        near = not idea.front.tools or any(case in calling for case in told.mended)
        if near and edit in base.edits and not edit.action and edit.origin != idea.origin:
            claim = f'does the work of "{one_line(edit.text, 60)}"'
            uses.append(Use(claim, base, base.minus([edit]), among(told.mended)))
    return [use for use in uses if use.cases]
