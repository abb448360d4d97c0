"""Measuring a reviewer's selection as the run checked its proposal."""

from dataclasses import replace
from pathlib import Path

from optimizer.errors import TooManyErrors
from optimizer.evaluation.check import Check, rules_of
from optimizer.evaluation.health import BrokenOriginal
from optimizer.evaluation.trials import Trials
from optimizer.progress import Progress
from optimizer.runs.build_result import checked
from optimizer.runs.folder import RunFolder
from optimizer.runs.history import open_store
from optimizer.runs.review import Measurement
from optimizer.runtime.eval_set import read_eval
from optimizer.runtime.project import open_project
from optimizer.runtime.publish import publish
from optimizer.runtime.session import open_session
from optimizer.shaping.registry import actions_of


async def measure_selection(
    folder: Path, config_path: Path | None, progress: Progress
) -> Measurement:
    """On the run's budget. The original's trials come from its store, if they still hold."""
    run = RunFolder(folder)
    run.need_finished()
    if run.measurement:
        return run.measurement
    config, selection = run.config(config_path), run.selection
    if len(config.agents) > 1 and not run.result.agents:
        config = config.only_agent(run.result.agent)
    eval_set, outline = read_eval(config), run.outline
    async with open_project(config) as project:
        run.need_surface(project.outline.surface)
        await project.toolbox.start_others(actions_of(selection.edits))
        with open_store(folder) as store:
            async with open_session(project, eval_set, store, progress) as session:
                hidden = run.result.held_out.cases if run.result.held_out else ()
                cases, changed = (
                    session.mix.per_agent(eval_set.cases),
                    outline.changed_places(selection),
                )
                rules = replace(
                    rules_of(config, session.price, len(eval_set.cases)),
                    held_out=[case.id for case in cases if session.mix.case_id(case.id) in hidden],
                    changed_tools={place.tool for place in changed if place.tool},
                )
                progress.stage("measuring the selection")
                check = Check(Trials(session.runner, rules.deterministic), outline.original, cases)
                try:
                    judged = await check.run(selection, rules)
                except BrokenOriginal:
                    store.forget_rollouts(outline.original)
                    raise
                except TooManyErrors:
                    store.forget_errors()
                    raise
    if not changed:  # Any difference is noise.
        judged = replace(judged, verdict="unchanged", why="It is the original.")
    figures = checked(judged, selection.tokens, rules)
    found = Measurement(
        verdict=judged.verdict,
        optimized=figures.candidate,
        change=figures.change,
        worse=judged.worse,
        why=judged.why,
    )
    latest = RunFolder(folder)  # The reviewer may have gone on deciding.
    latest.review.measurements[selection.id] = found
    publish(latest, config)
    return found
