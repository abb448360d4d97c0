"""Measuring a reviewer's selection as the run's final comparison measured its proposal."""

from pathlib import Path

from optimizer.jobs.evalset import read_eval
from optimizer.jobs.progress import Progress
from optimizer.jobs.project import open_project
from optimizer.jobs.rig import open_rig
from optimizer.jobs.runs import open_store
from optimizer.review.decisions import Measurement
from optimizer.review.folder import RunFolder
from optimizer.review.publishing import publish
from optimizer.review.summary import change_of, measured
from optimizer.search.comparison import Figures
from optimizer.search.pairing import pair_off
from optimizer.search.state import Search
from optimizer.search.trials import Trials
from optimizer.shaping.kinds import actions_of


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
    eval_, times = read_eval(config), config.need_eval().trials
    async with open_project(config) as project:
        run.need_surface(project.outline.surface)
        await project.toolbox.start_others(actions_of(selection.edits))
        with open_store(folder) as store:
            async with open_rig(project, eval_, store, progress) as rig:
                trials, original = (
                    Trials(rig.runner, run.result.deterministic),
                    run.outline.original,
                )
                cases, price, mix = rig.mix.pose(eval_.cases), rig.price, rig.mix
                search = Search(trials, config.search, price, progress, original, selection, mix)
                progress.stage("measuring the selection")
                # The run gave up on these knowingly, on cost or as they could not be mended.
                excused = run.result.unmended.keys() - run.result.worse
                final, worse, verdict = await pair_off(search, cases, times, excused)
    found = Measurement(
        verdict=verdict,
        optimized=measured(Figures.of(final.optimized, price, mix=mix), price, selection.tokens),
        change=change_of(mix.by_case(final.differences()), trials.deterministic),
        worse=worse,
    )
    latest = RunFolder(folder)  # The reviewer may have gone on deciding.
    latest.review.measurements[selection.id] = found
    publish(latest, config)
    return found
