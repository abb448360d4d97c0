"""`stripback eval`: every case, `trials` times."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from optimizer.config import Config
from optimizer.evaluation.comparison import MAX_ERROR_SHARE, ByCase, Figures
from optimizer.evaluation.trials import Trials
from optimizer.jobs.evalset import check_fit, read_eval
from optimizer.jobs.progress import Progress
from optimizer.jobs.project import open_project
from optimizer.jobs.rig import open_rig
from optimizer.models.prices import Price
from optimizer.rollouts.mix import Mix
from optimizer.rollouts.store import Store
from optimizer.surface.edits import BARE
from optimizer.trace import Ending


@dataclass(frozen=True)
class Evaluation:
    trials: ByCase
    price: Price
    mix: Mix
    instruction_tokens: int
    rollouts: int
    errors: Counter[str]
    blocked: Counter[str]

    @property
    def figures(self) -> Figures | None:
        return Figures.of([self.trials], self.price, mix=self.mix)

    @property
    def by_agent(self) -> dict[str, Figures | None]:
        """Empty unless there are several."""
        own = {name: self.mix.of_agent(name, self.trials) for name in self.mix.weights}
        return {name: Figures.of([trials], self.price) for name, trials in own.items()}

    @property
    def endings(self) -> Counter[Ending]:
        return Counter(r.trace.ending for rollouts in self.trials.values() for r in rollouts)

    @property
    def is_complete(self) -> bool:
        return self.errors.total() <= MAX_ERROR_SHARE * self.rollouts


async def evaluate(config: Config, stripped: bool, progress: Progress) -> Evaluation:
    eval_ = read_eval(config)
    async with open_project(config) as project:
        check_fit(project, eval_, progress)
        candidate = BARE if stripped else project.outline.original
        with closing(Store()) as store:
            async with open_rig(project, eval_, store, progress) as rig:
                progress.stage(f"running the {'stripped' if stripped else 'original'}")
                # Repeats are run even for a deterministic agent: this is how to see if it is one.
                runner, trials = rig.runner, Trials(rig.runner, deterministic=False)
                found = await trials.by_case(
                    candidate, rig.mix.pose(eval_.cases), "eval", config.need_eval().trials
                )
    return Evaluation(
        found, rig.price, rig.mix, candidate.tokens, runner.count, runner.errors, runner.blocked
    )
