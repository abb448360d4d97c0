"""What a method shipped, held against the truth."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from benchmarks import ours
from benchmarks.agent import PRICE, SimulatedAgent, texts_of
from benchmarks.worlds import World
from optimizer.search.forecast import Workload
from optimizer.search.outcome import Problem
from optimizer.surface.edits import Candidate


@dataclass
class Marks:
    rollouts: int
    lost: float
    """By stripping, of the score that the right decisions would have."""
    missed: float
    """The part of that which what ships still lacks."""
    useless_edits: int
    useless_tokens: int
    subject_right: bool | None
    # The rest is known only of Stripback.
    search_rollouts: int = 0
    purposes: dict[str, int] = field(default_factory=dict)
    nothing_lost: bool = False
    regressed: bool = False
    intervals: list[bool] = field(default_factory=list)
    warned: bool = False
    false_doubt: bool = False
    as_forecast: bool = False


def mark(world: World, stripped: Candidate, shipped: Candidate, rollouts: int) -> Marks:
    bare, texts = texts_of(stripped), texts_of(shipped)
    subject = world.subject.texts if world.subject else frozenset()
    ideal = texts_of(world.outline.original)
    ideal = ideal | subject if world.keep_subject else ideal - subject
    useless = world.useless(texts) - bare
    right = subject <= texts if world.keep_subject else subject.isdisjoint(texts)
    # Text that nothing called is held and not searched, so then there is nothing to decide.
    decided = subject and not subject <= bare
    return Marks(
        rollouts=rollouts,
        lost=world.score(ideal) - world.score(bare),
        missed=max(0.0, world.score(ideal) - world.score(texts)),
        useless_edits=len(useless),
        useless_tokens=sum(edit.tokens for edit in shipped.edits if edit.text in useless),
        subject_right=right if decided else None,
    )


def recovered(marks: Sequence[Marks]) -> float:
    return 1 - sum(m.missed for m in marks) / sum(m.lost for m in marks)


def run_stripback(world: World) -> tuple[Marks, ours.Run]:
    agent = SimulatedAgent(world)
    run = ours.run(Problem(world.outline, world.cases, world.ideas), agent, PRICE)
    search, result = run.outcome.search, run.result
    marks = mark(world, search.stripped, search.incumbent, result.spent.rollouts)
    candidates = (search.original, search.stripped, search.incumbent)
    original, _, optimized = texts = [texts_of(candidate) for candidate in candidates]
    truths = [world.score(some) for some in texts]
    reported = [result.original, result.stripped, result.optimized, result.change]
    truths.append(truths[2] - truths[0])
    if result.held_out and run.outcome.before_repair:
        reported.append(result.held_out.optimized)
        truths.append(world.score(texts_of(run.outcome.before_repair[0]), result.held_out.cases))
    marks.intervals = [
        figure.interval[0] <= truth <= figure.interval[1]
        for figure, truth in zip(reported, truths, strict=True)
    ]
    marks.search_rollouts, marks.purposes = run.search_rollouts, dict(agent.purposes)
    marks.nothing_lost = all(
        world.rate(c, optimized) >= world.rate(c, original) for c in world.rates
    )
    marks.regressed = result.verdict == "regressed"
    named = {*result.worse, *result.doubtful}
    named |= {name for name, kind in result.unmended.items() if kind == "failed"}
    if world.subject and not world.subject.texts <= optimized:
        marks.warned = bool(named & world.subject.cases)
    marks.false_doubt = any(world.rate(c, optimized) >= world.rate(c, original) for c in named)
    work = Workload(len(world.cases), len(world.cases) - len(run.outcome.held_out), 3, False)
    marks.as_forecast = work.forecast().least <= marks.rollouts <= work.forecast().most
    return marks, run
