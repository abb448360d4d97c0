"""`stripback ablate`: runs a leave-one-out study, and writes its folder."""

import asyncio
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import get_args

from optimizer.ablation.arms import Arm, Kind, list_arms
from optimizer.ablation.result import Ablation
from optimizer.ablation.study import Study
from optimizer.config import BudgetConfig, Config
from optimizer.errors import Incomplete, InputError, suggestion
from optimizer.evals.cases import counted
from optimizer.models.prices import price_of_agents
from optimizer.progress import Progress
from optimizer.report.ablation_markdown import DATA_NAME, PLOT_NAME, REPORT_NAME, write_ablation
from optimizer.report.wording import count
from optimizer.rollouts.store import STORE_NAME, Store
from optimizer.runs import history
from optimizer.runs.build_result import model_name
from optimizer.runs.folder import RunFolder
from optimizer.runs.result import FEW_CASES
from optimizer.runtime.eval_set import check_fit, read_eval, with_steps
from optimizer.runtime.outputs import write_outputs
from optimizer.runtime.project import open_project
from optimizer.runtime.session import Session, open_session
from optimizer.search import forecast
from optimizer.shaping.registry import actions_of
from optimizer.surface.stripping import Outline

_PREFIX = "ablation-"  # `run` resumes only folders whose names start with a date.
_UNFINISHED = "It was stopped before its end."


@dataclass(frozen=True)
class Options:
    run: Path | None = None
    only: Sequence[str] = ()
    out: Path | None = None
    thorough: bool = False


async def ablate_each(
    config: Config, options: Options, progress: Progress
) -> dict[str, tuple[Ablation, Path]]:
    """Runs one study for each agent, in turn and on one budget, until one is stopped."""
    price_of_agents(config)
    home = options.out or _choose_home(config.folder, list(config.agents))
    studies, left = {}, config.budget
    for name in config.agents:
        progress.stage(f"studying {name}")
        own = config.only_agent(name).model_copy(update={"budget": left})
        started = time.monotonic()
        studies[name] = await ablate(own, replace(options, out=home / name), progress)
        if (ablation := studies[name][0]).stopped:
            break
        used = ablation.spent.model_dump() | {"minutes": (time.monotonic() - started) / 60}
        limits = left.model_dump(exclude_none=True).items()
        left = BudgetConfig(**{key: max(0, limit - used[key]) for key, limit in limits})
    return studies


async def ablate(config: Config, options: Options, progress: Progress) -> tuple[Ablation, Path]:
    kinds, eval_set = _kinds(options), read_eval(config)
    if run := RunFolder(options.run) if options.run else None:
        run.require_finished()
    folder = _choose_folder(config.folder, options.out)
    async with open_project(config) as project:
        eval_set = with_steps(eval_set, project)
        check_fit(project, eval_set, progress)
        arms = _arms(project.outline, kinds, run)
        if not arms:
            raise InputError(
                f"--only: there is nothing to leave out as {' or '.join(kinds)}. Choose another."
            )
        for control in {arm.control for arm in arms}:
            await project.toolbox.start_replacements(actions_of(control.edits))
        if run and not run.result.kept:
            progress.note(f"{options.run} kept no edit.")
        with history.open_store(folder) as store:
            if paid := store.spent().rollouts:
                progress.note(f"Resuming {folder}, with {count(paid, 'rollout')} paid for.")
            ablation = _empty_result(config, options, len(eval_set.cases), store)
            ablation.unit = eval_set.unit
            if not (folder / DATA_NAME).exists():  # It marks the folder as a study's.
                write_ablation(folder, ablation)
            async with open_session(project, eval_set, progress, store) as session:
                study = Study(
                    session.trials(),
                    eval_set.cases,
                    session.rules.price,
                    config.need_eval().trials,
                    options.thorough,
                    config.search.seed,
                    _Forecast(config, session, progress).tell,
                )
                _announce(study, len(arms), study.most_rollouts(arms), progress)
                try:
                    ablation = await study.run(arms, [*project.outline.tools], ablation)
                except (Incomplete, asyncio.CancelledError) as stop:
                    ablation.stopped = str(stop) or "Interrupted."
                ablation.spent, runner = store.spent(), session.runner
                ablation.errors, ablation.blocked = {**runner.errors}, {**runner.blocked}
                write_ablation(folder, ablation)
    if run and not ablation.stopped:
        latest = RunFolder(run.path)  # A reviewer may have gone on deciding.
        latest.review.ablations[next(iter(config.agents), "")] = ablation
        write_outputs(latest, config)
    return ablation, folder


def _arms(outline: Outline, kinds: Sequence[Kind], run: RunFolder | None) -> list[Arm]:
    if not run:
        return list_arms(outline, kinds)
    run.require_surface(outline.surface)
    kept = {edit: one.helped for edit, one in zip(run.record.kept, run.result.kept, strict=True)}
    return list_arms(outline, kinds, run.record.optimized, kept)


class _Forecast:
    """Says what each stage will take before it is paid for."""

    def __init__(self, config: Config, session: Session, progress: Progress) -> None:
        self._budget, self._session, self._progress = config.budget, session, progress
        self._planned = 0

    def tell(self, stage: str, rollouts: int) -> None:
        self._planned += rollouts
        paid, spent = self._session.runner.count, self._session.meter.spent
        usd = spent / paid * self._planned if paid else 0.0
        money = f", about {forecast.usd(usd)}" if usd else ""
        self._progress.stage(
            f"running {stage}: {count(rollouts, 'rollout')} ({self._planned:,} in all{money})"
        )
        for key, need in [("rollouts", self._planned), ("usd", usd)]:
            if (limit := getattr(self._budget, key)) is not None and need > limit:
                self._progress.warn(
                    f"budget.{key} is {limit:g}, too little for that. Raise it, or use --only."
                )


def _announce(study: Study, arms: int, most: int, progress: Progress) -> None:
    cases = counted(study.cases)
    progress.note(
        f"Leaving out each of {count(arms, 'part')} on {cases} takes at most "
        f"{count(most, 'rollout')}. A short pilot settles how many."
    )
    if len(study.cases) < FEW_CASES:
        progress.warn(f"With {cases}, only a large change can show. Aim for {FEW_CASES} or more.")


def _empty_result(config: Config, options: Options, cases: int, store: Store) -> Ablation:
    agent = config.need_agent()
    return Ablation(
        model=model_name(agent),
        deterministic=agent.deterministic,
        cases=cases,
        trials=1 if agent.deterministic else config.need_eval().trials,
        thorough=options.thorough,
        run=str(options.run) if options.run else None,
        cost_unit="usd" if price_of_agents(config).known else "tokens",
        spent=store.spent(),
        stopped=_UNFINISHED,
    )


def _kinds(options: Options) -> list[Kind]:
    known: tuple[Kind, ...] = get_args(Kind)
    asked = [word.strip() for given in options.only for word in given.split(",")]
    for word in asked:
        if word not in known:
            raise InputError(f'--only: "{word}" is no kind of arm. {suggestion(word, known)}')
    if "edits" in asked and not options.run:
        raise InputError("--only edits: edits come from a finished run. Name it with --run DIR.")
    return [kind for kind in known if kind in asked or not asked]


def _choose_folder(project_folder: Path, out: Path | None) -> Path:
    """Returns `out`, or else the latest study if it is incomplete, or else a new folder."""
    if out is not None:
        # A run's store would count the study against the run's budget.
        names = (STORE_NAME, DATA_NAME, REPORT_NAME, PLOT_NAME)
        taken = [name for name in names if (out / name).exists()]
        if taken and not {STORE_NAME, DATA_NAME} <= set(taken):
            raise InputError(
                f"{out}: this is no study, and has a {taken[0]} already. Use another --out."
            )
        return out
    home = project_folder / history.RUNS
    earlier = sorted(home.glob(f"{_PREFIX}2*Z/{DATA_NAME}"))
    if earlier and _is_incomplete(earlier[-1]):
        return earlier[-1].parent
    return _new_folder(home)


def _choose_home(project_folder: Path, agents: Sequence[str]) -> Path:
    """Like `_choose_folder`, for the parent folder of several agents' studies."""
    home = project_folder / history.RUNS
    earlier = sorted(data.parents[1] for data in home.glob(f"{_PREFIX}2*Z/*/{DATA_NAME}"))
    latest = [earlier[-1] / name / DATA_NAME for name in agents if earlier]
    if any(not data.exists() or _is_incomplete(data) for data in latest):
        return earlier[-1]
    return _new_folder(home)


def _new_folder(home: Path) -> Path:
    return home / f"{_PREFIX}{datetime.now(UTC):%Y%m%dT%H%M%SZ}"


def _is_incomplete(data: Path) -> bool:
    try:
        return bool(json.loads(data.read_bytes())["stopped"])
    except (OSError, ValueError, LookupError, TypeError):
        return False
