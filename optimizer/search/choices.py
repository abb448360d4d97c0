"""The choices that a search leaves open, and what paid trials predict for any set of them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean

from optimizer.ideas.settings import Setting
from optimizer.rollouts.rollout import Rollout
from optimizer.search.findings import changes
from optimizer.search.gate import Evidence, Pair
from optimizer.search.ranking import Ranking
from optimizer.search.state import Finding, Search, edits_of
from optimizer.surface.edits import Edit

MAX_NEAR_MISSES = 8
SAMPLE = 4  # The trials that another wording or setting gets. They pick it, and prove nothing.


@dataclass
class Choice:
    """A finding, which may be left out, or put in other words or with other settings."""

    finding: Finding
    wordings: Sequence[Edit] = ()
    settings: Mapping[str, Setting] = field(default_factory=dict)
    options: dict[tuple[Edit, ...], Finding] = field(default_factory=dict)
    """The forms of it that have been measured, its own included."""

    def kept(self, search: Search) -> Finding | None:
        return next((finding for finding in search.kept if finding.edits in self.options), None)

    async def measure(self, search: Search, edit: Edit) -> Finding | None:
        """Only the new side of each pair is paid for: the finding's own controls are reused."""
        own = self.finding
        mended = {goal.case.id for goal in own.mended}
        controls = [pair for pair in own.pairs if pair.goal.case.id in mended][:SAMPLE]
        treated = search.incumbent.minus(own.edits).plus([edit])
        rollouts = await search.trials.run(treated, [p.goal.case for p in controls], "study")
        pairs = tuple(
            Pair(pair.goal, rollout, pair.control)
            for pair, rollout in zip(controls, rollouts, strict=True)
            if not rollout.error
        )
        if not pairs:
            return None
        return replace(
            own,
            edits=(edit,),
            evidence=(Evidence(pairs),),
            changes={**own.changes, **changes(own.mended, pairs, search.price)},
            prompt_tokens=own.prompt_tokens + edit.tokens - own.tokens,
        )


@dataclass(frozen=True)
class Point:
    """One option or none for each choice, and what it is predicted to do per search case."""

    options: tuple[Finding | None, ...]
    score: float
    cost: float
    seconds: float

    @property
    def edits(self) -> frozenset[Edit]:
        return frozenset(edits_of(filter(None, self.options)))

    @property
    def tokens(self) -> int:
        return sum(edit.tokens for edit in self.edits)


def list_choices(search: Search, ranking: Ranking) -> list[Choice]:
    """What is kept, and then the near misses that promise most."""
    taken, near = set(search.incumbent.edits), []
    for finding in sorted(search.near_misses, key=lambda f: (not f.confirmed, -search.gain(f))):
        promising = search.gain(finding) > 0 or (finding.confirmed and not finding.harmed)
        if promising and taken.isdisjoint(finding.edits):
            taken.update(finding.edits)
            near.append(finding)
    choices = []
    for finding in [*search.kept, *near[:MAX_NEAR_MISSES]]:
        choice = Choice(finding, options={finding.edits: finding})
        if finding.confirmed and len(finding.edits) == 1:
            [edit] = finding.edits
            choice.wordings = [other for other in ranking.wordings(edit) if other not in taken]
            choice.settings = ranking.settings(edit)
            taken.update(choice.wordings)
        choices.append(choice)
    return choices


class Predictor:
    """Starts from the incumbent's trials, and adds or takes away each finding's measured effect."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self._costs: dict[tuple[Edit, ...], float] = {}
        self.original_cost = search.original_cost() or 1.0
        trials = {name: s.current for name, s in search.standings.items() if s.current}

        def mean(measure: Callable[[Rollout], float]) -> float:
            return search.mix.mean({name: fmean(map(measure, rs)) for name, rs in trials.items()})

        score, seconds = mean(lambda r: r.score), mean(lambda r: r.trace.seconds)
        cost = mean(lambda r: search.price.cost(r.trace))
        self._seconds_a_cost = seconds / (cost or 1)
        kept = self._effect(search.kept)
        self._stripped = score - kept[0], cost - kept[1], seconds - kept[2]

    def point(self, options: Sequence[Finding | None]) -> Point:
        effect = self._effect(filter(None, options))
        score, cost, seconds = (
            max(0.0, a + b) for a, b in zip(self._stripped, effect, strict=True)
        )
        return Point(tuple(options), min(1.0, score), cost, seconds)

    def worth(self, findings: Iterable[Finding | None]) -> float:
        """The gate's rule as a number: above 0, they pay."""
        score, cost, _ = self._effect(filter(None, findings))
        return score - self._search.config.rate * cost / self.original_cost

    def cost_added(self, finding: Finding) -> float:
        if finding.edits not in self._costs:
            self._costs[finding.edits] = self._search.cost_added(finding)
        return self._costs[finding.edits]

    def _effect(self, findings: Iterable[Finding]) -> tuple[float, float, float]:
        """Harm adds up, but a case that two findings mend is mended once."""
        gains: dict[str, float] = {}
        harm = cost = seconds = 0.0
        cases, mix = len(self._search.standings), self._search.mix
        for finding in findings:
            cost += self.cost_added(finding)
            seconds += finding.side_cost * self._seconds_a_cost
            for name, change in finding.changes.items():
                gains[name] = max(gains.get(name, 0.0), change.score)
                harm += mix.weight(name) * min(0.0, change.score)
                seconds += mix.weight(name) * change.seconds / cases
        return (mix.total(gains) + harm) / cases, cost, seconds
