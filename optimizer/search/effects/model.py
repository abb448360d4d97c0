"""The model of effects: what each edit does to each case's score and cost.

Every rollout is evidence, whatever it was run for. A subset is an array of booleans by edit.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from optimizer.evals.cases import Case
from optimizer.models.prices import Price
from optimizer.rollouts.agent_mix import AgentMix
from optimizer.rollouts.rollout import Rollout
from optimizer.search.effects import priors
from optimizer.search.effects.case_parts import REST, CasePart, observed, parts_of
from optimizer.search.effects.edit_pool import EditPool
from optimizer.search.effects.exposure import Exposure, sent_text
from optimizer.search.effects.observations import Observations
from optimizer.search.effects.prediction import Prediction
from optimizer.search.effects.priors import Column, Hints
from optimizer.stats.likelihoods import Array, Design, Likelihood, LogNormal, PassRate
from optimizer.stats.single_effects import Posterior, Prior, Sampler
from optimizer.surface.edits import Candidate
from optimizer.trace import Trace

# Text can also help by being there, each word too little to be found. These are the shares of the
# score that all of it may be worth in that way, and their prior.
_DIFFUSE, _DIFFUSE_PRIOR = np.array([0, 0.03, 0.06, 0.1, 0.16]), np.array([24, 2, 2, 1, 1])
_SUBSTITUTE_RATE = 0.05  # Beside that of the edit whose work it seems to do.
_SUBSTITUTE_NATS = 3.0  # The evidence from which such a pair gets a column.
_SCANS = {False: 3, True: 8}  # Of the sampler, by whether the fit is careful.
_KINDS = len(priors.KINDS)


@dataclass
class _Measure:
    observations: Observations
    likelihood: Likelihood
    sampler: Sampler
    rates: list[Array] = field(default_factory=list)
    """By edit, as `priors.rates` gives them."""


class EffectsModel:
    def __init__(
        self, pool: EditPool, hints: Hints, price: Price, mix: AgentMix, rng: np.random.Generator
    ) -> None:
        self.pool, self._hints, self._price, self._mix, self._rng = pool, hints, price, mix, rng
        self.cases: dict[str, Case] = {}
        self.seen: list[tuple[Candidate, Rollout]] = []
        self._tools: dict[str, tuple[str, ...]] = {}
        self._bare: dict[str, int] = {}
        """By case, the tokens of its prompt without any text."""
        self._candidates: dict[Candidate, int] = {}
        self._measures: dict[str, _Measure] = {}
        self.ruled_out: set[int] = set()
        self.stakes: dict[str, float] = {}
        self.steps: Collection[str] = ()
        """The recorded steps that stand for tasks, where the verdict is on whole tasks."""
        self.other_losses: dict[Candidate, tuple[float, float]] = {}
        """The share of score lost on checked tasks outside `cases`, and its standard error."""
        self.expected: dict[Column, dict[str, set[str]]] = {}
        self._diffuse = self._token_size = self._token_cost = self._usual_cost = 0.0
        self._deferring: set[str] = set()
        """The agents that defer tools by themselves. A `defer` edit is an effect like any other."""
        self._exposure: Exposure | None = None

    @property
    def token_size(self) -> float:
        """The tokens by which a token of text lengthens the prefix. Deferred text does not."""
        return 0.0 if self._deferring else self._token_size

    def add_cases(
        self, cases: Iterable[Case], trials: Sequence[tuple[Candidate, Rollout]], timed: bool
    ) -> None:
        """Adds cases, with trials that show their tools. Latency is fitted too if `timed`."""
        self.cases |= {case.id: case for case in cases}
        for _, rollout in sorted(trials, key=lambda trial: not trial[1].passed):
            calls = (*self.cases[rollout.case_id].expected, *rollout.trace.calls)
            self._tools.setdefault(rollout.case_id, tuple(sorted({call.tool for call in calls})))
        known = [(c, self._mix.agent(n), self._tools.get(n, ())) for n, c in self.cases.items()]
        whole = [CasePart(agent, tools, REST, case.id) for case, agent, tools in known]
        parts = [part for one in known for part in parts_of(*one)]
        self._measures = {"score": self._measure(parts, PassRate(len({p.stratum for p in parts})))}
        for name in ["cost", "seconds"][: 1 + timed]:
            self._measures[name] = self._measure(whole, LogNormal())
        trials, self.seen = [*self.seen, *trials], []
        self._calibrate(trials)
        for trial in trials:
            self.add(*trial)

    def add(self, candidate: Candidate, rollout: Rollout) -> None:
        """An error counts as a failure, unless the case has never run without one."""
        case, trace = rollout.case_id, rollout.trace
        if rollout.error and all(r.error for _, r in self.seen if r.case_id == case):
            return
        self.seen.append((candidate, rollout))
        number = self._candidates.setdefault(candidate, len(self._candidates))
        for part, call, value in observed(self.cases[case], rollout):
            self._measures["score"].observations.add(number, case, part, call, value)
        values = {
            "cost": self._cost_less_text(candidate, case, trace) / self._usual_cost,
            "seconds": trace.seconds,
        }
        for name in (self._measures.keys() - {"score"}) if trace.turns else ():
            value = math.log(max(values[name], 1e-3))
            self._measures[name].observations.add(number, case, REST, 0, value)

    def expect(self, columns: Iterable[Column], cases: Iterable[str], *measures: str) -> None:
        """Raises each column's prior to even odds on these cases, in these measures or all."""
        for column in columns:
            self.pool.add_column(column)
            for name in measures or self._measures:
                self.expected.setdefault(column, {}).setdefault(name, set()).update(cases)

    def fit(self, is_careful: bool = False) -> Prediction:
        """Fits the model. Only a careful fit refits for the substitutes that it discovers."""
        scans, columns = _SCANS[is_careful], tuple(self.pool.columns)
        subsets = np.array([self.pool.subset(candidate) for candidate in self._candidates])
        hits, shares, found = self.pool.hits(subsets), self.pool.missing_share(subsets), {}
        for name, measure in self._measures.items():
            design, prior = measure.observations.design(hits), self._prior(name)
            # A loss that is spread over whole tasks is too faint to show on any step.
            is_task = np.array([part.case not in self.steps for part in measure.observations.parts])
            missing = shares[design.treatments] * is_task[:, None]
            offsets = (name == "score") * np.log1p(-self._diffuse * missing).astype(np.float32)
            own_scans = scans if name == "score" else -(-scans // 3)
            found[name] = measure.sampler.sample(design, prior, offsets, own_scans)
            if isinstance(measure.likelihood, PassRate):
                cells, logs = measure.sampler.present(design)
                logs = logs[..., None] + np.log1p(-_DIFFUSE * missing[..., None])
                fits = measure.likelihood.log_evidence(cells, logs.astype(np.float32))
                weights = self._diffuse_posterior(fits)
                self._diffuse = self._rng.choice(_DIFFUSE, p=weights)
                substitutes = self._substitutes(found[name], design, subsets)
        if [column for column in substitutes if self.pool.add_column(column)] and is_careful:
            return self.fit(is_careful)
        names, at_most = list(self.cases), np.where(subsets.any(0), 1, 0.5)
        at_most[[*self.ruled_out]] = 0
        return Prediction(
            pool=self.pool,
            columns=columns,
            helps_at_most=at_most,
            cases=names,
            weights=np.array([self._mix.weight(name) for name in names]) / len(names),
            stakes=np.array([self.stakes[name] for name in names]) if self.stakes else None,
            agents=np.array([self._mix.agent(name) for name in names]),
            posteriors=found,
            positions={n: m.observations.positions(names) for n, m in self._measures.items()},
            groups={n: m.observations.group_of for n, m in self._measures.items()},
            diffuse=float(weights @ _DIFFUSE),
            sent_token_cost=self._token_cost,
            exposure=self._exposure,
            cost_unit=self._usual_cost,
            usual_seconds=float(np.mean([rollout.trace.seconds for _, rollout in self.seen])),
        )

    def _diffuse_posterior(self, fits: Array) -> Array:
        """`fits` is the log evidence of the trials. On steps, the matter waits for a check."""
        for candidate, (loss, error) in self.other_losses.items():
            missing = self.pool.missing_share(self.pool.subset(candidate)[None])
            fits = fits - ((loss - _DIFFUSE * missing) / error) ** 2 / 2
        weights = np.exp(fits - fits.max()) * _DIFFUSE_PRIOR
        if self.steps and not self.other_losses:
            weights[1:] = 0
        return np.asarray(weights / weights.sum())

    def _cost_less_text(self, candidate: Candidate, case: str, trace: Trace) -> float:
        """What the text itself costs is known, so it is taken out of what has to be explained."""
        if trace.agent in self._deferring and trace.loaded is not None:
            prefix, found = sent_text(candidate, trace)
            text = min(round(self._token_size * prefix), trace.prompt_tokens)
            less = [-round(self._token_size * tokens) for tokens in found]
            return self._price.cost(trace, -text, extra_found_tokens=less)
        text = min(round(self._token_size * candidate.tokens), trace.prompt_tokens)
        if trace.turns and candidate.is_text_only:
            text = trace.prompt_tokens - self._bare.setdefault(case, trace.prompt_tokens - text)
        return self._price.cost(trace, -text)

    def _measure(self, parts: Sequence[CasePart], likelihood: Likelihood) -> _Measure:
        observations = Observations(parts)
        return _Measure(
            observations, likelihood, Sampler(likelihood, observations.group_of, self._rng)
        )

    def _calibrate(self, trials: Sequence[tuple[Candidate, Rollout]]) -> None:
        """Fits how an estimated token of text converts to reported tokens, and to cost."""
        traces = [(c, r) for c, r in trials if r.trace.turns and c.is_text_only]
        self._deferring = {r.trace.agent for _, r in traces if r.trace.loaded is not None}
        first: dict[object, tuple[float, int]] = {}
        reported = estimated = 0.0
        for candidate, rollout in traces:
            # Two requests with the same case and the same tools differ only in their text.
            trace, turn = rollout.trace, rollout.trace.turn_with_tools
            before, found = sent_text(candidate, trace)
            sizes = before + found[turn], trace.turns[turn].usage.input
            alike = rollout.case_id, turn, trace.found_by_turn[turn]
            tokens, prompt = first.setdefault(alike, sizes)
            reported += (sizes[0] - tokens) * (sizes[1] - prompt)
            estimated += (sizes[0] - tokens) ** 2
        self._token_size = max(0.0, reported / estimated) if estimated else 1.0
        some = [rollout.trace for _, rollout in traces[:: 1 + len(traces) // 64]]
        plain, longer = (np.mean([self._price.cost(t, n) for t in some] or [0]) for n in (0, 100))
        self._usual_cost = float(plain) or 1.0
        # Where an agent reports no usage, shorter text is still to be preferred.
        self._token_cost = max(self._token_size * (longer - plain) / 100, 1e-6 * self._usual_cost)
        if self._deferring:
            # A failed trial may have saved a tool's text only by never finding the tool.
            passed = [rollout for _, rollout in traces if rollout.passed]
            solved = {rollout.case_id for rollout in passed}
            usual = passed + [rollout for _, rollout in traces if rollout.case_id not in solved]
            self._exposure = Exposure.measured(usual, self._price, self._mix)

    def _prior(self, name: str) -> Prior:
        measure, cost = self._measures[name], name != "score"
        pool, groups = self.pool, measure.observations.groups
        measure.rates += [
            priors.rates(edit, groups, self._hints, cost)
            for edit in pool.edits[len(measure.rates) :]
        ]
        rates, kinds, families = [], [], []
        for number, column in enumerate(pool.columns):
            first, is_single = column.first, len(column.edits) == 1
            rate = measure.rates[first][int(column.is_harm)]
            if not is_single:
                rate = _SUBSTITUTE_RATE * np.min([measure.rates[n][0] for n in column.edits], 0)
            if cases := self.expected.get(column, {}).get(name):
                rate = np.maximum(rate, [any(o.case in cases for o in group) for group in groups])
            rates.append(rate)
            is_plain = is_single and not cases
            kinds.append(pool.kinds[first] + _KINDS * column.is_harm if is_plain else 2 * _KINDS)
            is_shared = is_plain and not column.is_harm
            families.append(pool.families[first] if is_shared else len(pool.edits) + number)
        causes = [
            column.first if len(column.edits) == 1 else number
            for number, column in enumerate(pool.columns)
        ]
        return Prior(np.array(rates).T, np.array(kinds), np.array(families), np.array(causes))

    def _substitutes(self, posterior: Posterior, design: Design, subsets: Array) -> list[Column]:
        """Finds pairs of edits of which either will do: one is missed less with the other."""
        found, candidates = [], design.treatments
        for number in np.flatnonzero(posterior.chance > 0.3):
            if (column := self.pool.columns[number]).is_harm:
                continue
            rows = posterior.reach[:, number] > 0.5 * posterior.reach[:, number].max()
            hit = design.hits[candidates[rows], number]
            counts, passes = ((part[rows] * hit).ravel() for part in design.moments[:2])
            there = subsets[candidates[rows].ravel()]
            with_it = np.array([counts @ there, passes @ there])
            without = np.array([[counts.sum()], [passes.sum()]]) - with_it
            gain = _log_fit(with_it) + _log_fit(without) - _log_fit(with_it + without)
            gain *= with_it[1] * without[0] > without[1] * with_it[0]
            found += [
                Column(column.edits | {int(other)})
                for other in np.argsort(-gain)[:2]
                if gain[other] > _SUBSTITUTE_NATS + math.log(len(gain)) / 2
            ]
        return found


def _log_fit(tallies: Array) -> Array:
    """Returns the log likelihood of (trials, passes) at their own pass rate."""
    counts, passes = tallies
    rate = (passes + 0.02) / (counts + 0.04)
    found: Array = passes * np.log(rate) + (counts - passes) * np.log1p(-rate.clip(0, 0.999))
    return found
