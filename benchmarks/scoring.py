"""What a method shipped, held against the truth."""

import time
from dataclasses import dataclass, field

from benchmarks import ours
from benchmarks.agent import PRICE, SimulatedAgent, texts_of
from benchmarks.worlds import World
from optimizer.search.forecast import Workload
from optimizer.search.problem import Problem
from optimizer.surface.edits import Candidate

MARGIN = 0.05


@dataclass
class Marks:
    is_changed: bool
    """For Stripback, that the verdict is `improved`."""
    loss: float
    """The original's true score, less that of what ships."""
    text: float
    """The tokens that ship, as a share of the original's."""
    rollouts: int
    subject_right: bool | None
    adds_in_vain: bool | None = None
    """Whether it ships an idea that does no good. None in a world without ideas."""
    # The rest is known only of Stripback.
    search_rollouts: int = 0
    purposes: dict[str, int] = field(default_factory=dict)
    seconds: float = 0.0
    as_forecast: bool = False

    @property
    def ships_a_loss(self) -> bool:
        return self.is_changed and self.loss > MARGIN


def mark(world: World, shipped: Candidate | None, rollouts: int) -> Marks:
    """Without `shipped` the original stays, which decides no twist rightly."""
    original = world.outline.original
    texts, right = texts_of(shipped or original), None
    if subject := world.subject:
        is_kept = subject.is_met(texts) if world.keep_subject else subject.texts.isdisjoint(texts)
        right = bool(shipped) and is_kept
    loss = world.score(texts_of(original)) - world.score(texts)
    if world.shape.flips:  # With the flips or without them, whichever is worse.
        exact = SimulatedAgent(world).exact_score
        loss = max(loss, exact(original) - exact(shipped or original))
    return Marks(
        is_changed=bool(shipped),
        loss=loss,
        text=(shipped or original).tokens / original.tokens,
        rollouts=rollouts,
        subject_right=right,
        adds_in_vain=bool(world.useless(texts) - texts_of(original)) if world.ideas else None,
    )


def run_stripback(world: World) -> tuple[Marks, ours.Run]:
    agent, started = SimulatedAgent(world), time.process_time()
    problem = Problem(world.outline, world.cases, world.ideas)
    run = ours.run(problem, agent, PRICE, bool(world.shape.flips))
    outcome, cases = run.outcome, len(world.cases)
    marks = mark(world, outcome.ships if outcome.verdict == "improved" else None, run.rollouts)
    marks.seconds = time.process_time() - started
    marks.search_rollouts, marks.purposes = run.search_rollouts, dict(agent.purposes)
    forecast = Workload(cases, cases - len(outcome.held_out), run.problem.rules).forecast()
    marks.as_forecast = forecast.least <= run.rollouts <= forecast.most
    return marks, run
