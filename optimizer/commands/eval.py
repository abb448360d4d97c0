"""`stripback eval`: every case, `trials` times."""

from collections import Counter
from contextlib import closing
from dataclasses import dataclass

from optimizer.config import Config
from optimizer.evaluation.comparison import MAX_ERROR_SHARE, ByCase, Figures
from optimizer.evaluation.trials import Trials
from optimizer.models.prices import Price
from optimizer.progress import Progress
from optimizer.rollouts.agent_mix import AgentMix
from optimizer.rollouts.store import Store
from optimizer.runtime.eval_set import check_fit, read_eval
from optimizer.runtime.project import open_project
from optimizer.runtime.session import open_session
from optimizer.surface.edits import BARE
from optimizer.trace import Ending


@dataclass(frozen=True)
class Evaluation:
    trials: ByCase
    price: Price
    mix: AgentMix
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
    eval_set = read_eval(config)
    async with open_project(config) as project:
        check_fit(project, eval_set, progress)
        candidate = BARE if stripped else project.outline.original
        with closing(Store()) as store:
            async with open_session(project, eval_set, store, progress) as session:
                progress.stage(f"running the {'stripped' if stripped else 'original'}")
                # Repeats are run even for a deterministic agent: this is how to see if it is one.
                runner, trials = session.runner, Trials(session.runner, deterministic=False)
                found = await trials.by_case(
                    candidate,
                    session.mix.per_agent(eval_set.cases),
                    "eval",
                    config.need_eval().trials,
                )
    return Evaluation(
        found,
        session.price,
        session.mix,
        candidate.tokens,
        runner.count,
        runner.errors,
        runner.blocked,
    )
