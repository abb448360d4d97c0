"""The Optuna study of score against cost, over the choices that a search leaves open.

A trial of the study is a prediction from rollouts that are paid for. Only a wording or a setting
that was never run costs more, on a few of its finding's cases.
"""

import warnings
from collections.abc import Iterator, Mapping, Sequence
from itertools import product
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution

from optimizer.errors import one_line
from optimizer.ideas.settings import Span, starting_points
from optimizer.rollouts.tasks import side_by_side
from optimizer.search.choices import SAMPLE, Choice, Point, Predictor
from optimizer.search.ranking import Ranking
from optimizer.search.state import Finding, Ground, Search
from optimizer.surface.edits import Edit

TRY_ALL_UP_TO = 5  # Choices. Beyond that there are too many sets to list.
BATCHES, BATCH = 12, 3  # Of sampled trials. A batch's rollouts run side by side.

Form = tuple[Edit, ...] | None
"""How a trial takes one choice."""


class Study:
    def __init__(
        self, search: Search, ranking: Ranking, choices: Sequence[Choice], rollouts: int
    ) -> None:
        """`rollouts` is the most that it may pay for."""
        self._search, self._ranking, self._choices, self._left = search, ranking, choices, rollouts
        self._names = [
            f"{number}. {one_line(choice.finding.edits[0].text, 40)}"
            for number, choice in enumerate(choices, 1)
        ]
        self._space = dict(self._distributions())
        self._seen: dict[tuple[Form, ...], Point] = {}
        self.predictor = Predictor(search)
        optuna.logging.set_verbosity(optuna.logging.WARNING)
        sampler = optuna.samplers.TPESampler(seed=search.config.seed % 2**32, n_startup_trials=4)
        self.optuna = optuna.create_study(
            study_name="frontier", directions=["maximize", "minimize"], sampler=sampler
        )

    async def run(self) -> list[Point]:
        """Every point that was tried."""
        findings = (choice.kept(self._search) for choice in self._choices)
        kept = [finding.edits if finding else None for finding in findings]
        await self._try([kept, *self._one_change_each(kept)])
        config = self._search.config
        limited = config.max_tokens is not None or config.max_seconds is not None
        hard = limited and len(self._choices) > TRY_ALL_UP_TO
        for _ in range(BATCHES):
            if hard or (self._left >= SAMPLE and any(c.settings for c in self._choices)):
                await self._sample()
        await self._try(list(self._subsets()))
        return list(self._seen.values())

    def excess(self, point: Point) -> dict[Ground, float]:
        """By how much it passes each limit that is set."""
        config = self._search.config
        limits: list[tuple[Ground, float, float | None]] = [
            ("max_tokens", point.tokens, config.max_tokens),
            ("max_seconds", point.seconds, config.max_seconds),
        ]
        return {name: value - limit for name, value, limit in limits if limit is not None}

    def _one_change_each(self, kept: list[Form]) -> Iterator[list[Form]]:
        for index, choice in enumerate(self._choices):
            own = choice.finding.edits[0]
            starts = starting_points(choice.settings) if choice.settings else []
            filled = (self._ranking.with_settings(own, values) for values in starts)
            for edit in filter(None, [*choice.wordings, *filled]):
                yield [*kept[:index], (edit,), *kept[index + 1 :]]

    def _subsets(self) -> Iterator[list[Form]]:
        """Sets of each choice's best form: all of them, or those that the best bargains make."""
        worth = self.predictor.worth
        best = [max(c.options.values(), key=lambda f: worth([f])) for c in self._choices]
        if len(best) <= TRY_ALL_UP_TO:
            yield from map(list, product(*((None, finding.edits) for finding in best)))
            return
        gain, cost = self._search.gain, self.predictor.cost_added
        by_cost = sorted(best, key=lambda f: -gain(f) / cost(f) if cost(f) > 0 else -float("inf"))
        sets = [by_cost[:size] for size in range(len(best) + 1)]
        sets.append([finding for finding in best if finding.confirmed and worth([finding]) > 0])
        if (room := self._search.config.max_tokens) is not None:
            sets.append(within(room, sets[-1], self._search))
        for some in sets:
            taken = {finding.edits for finding in some}
            yield [finding.edits if finding.edits in taken else None for finding in best]

    async def _try(self, points: Sequence[Sequence[Form]]) -> None:
        new = [forms for forms in dict.fromkeys(map(tuple, points)) if forms not in self._seen]
        await self._measure(new)
        for forms in new:
            if point := self._predict(forms):
                self.optuna.add_trial(
                    optuna.trial.create_trial(
                        values=[point.score, point.cost],
                        params=dict(self._parameters(forms)),
                        distributions=self._space,
                        user_attrs=_attributes(point),
                        constraints={str(k): v for k, v in self.excess(point).items()},
                    )
                )

    async def _sample(self) -> None:
        trials = [self.optuna.ask(self._space) for _ in range(BATCH)]
        asked = [tuple(self._forms(trial.params)) for trial in trials]
        await self._measure(asked)
        for trial, forms in zip(trials, asked, strict=True):
            if (point := self._predict(forms)) is None:
                self.optuna.tell(trial, state=optuna.trial.TrialState.PRUNED)
                continue
            for name, value in _attributes(point).items():
                trial.set_user_attr(name, value)
            for name, value in self.excess(point).items():
                trial.set_constraint(name, value)
            self.optuna.tell(trial, [point.score, point.cost])

    async def _measure(self, points: Sequence[Sequence[Form]]) -> None:
        unknown = {
            form[0]: choice
            for forms in points
            for choice, form in zip(self._choices, forms, strict=True)
            if form and form not in choice.options
        }
        affordable = list(unknown.items())[: self._left // SAMPLE]
        self._left -= SAMPLE * len(affordable)
        found = await side_by_side(choice.measure(self._search, e) for e, choice in affordable)
        for (_, choice), finding in zip(affordable, found, strict=True):
            choice.options |= {finding.edits: finding} if finding else {}

    def _predict(self, forms: tuple[Form, ...]) -> Point | None:
        """None when a form has not been measured."""
        options = []
        for choice, form in zip(self._choices, forms, strict=True):
            if form is not None and form not in choice.options:
                return None
            options.append(choice.options[form] if form else None)
        return self._seen.setdefault(forms, self.predictor.point(options))

    def _distributions(self) -> Iterator[tuple[str, BaseDistribution]]:
        for name, choice in zip(self._names, self._choices, strict=True):
            texts = [edit.text for edit in (choice.finding.edits[0], *choice.wordings)]
            yield name, CategoricalDistribution(["out", "in"])
            if choice.wordings:
                yield f"{name} (wording)", CategoricalDistribution(texts)
            for key, setting in choice.settings.items():
                if isinstance(setting, Span):
                    yield (
                        f"{name} {{{key}}}",
                        IntDistribution(setting.low, setting.high, setting.is_wide),
                    )
                else:
                    yield f"{name} {{{key}}}", CategoricalDistribution(setting)

    def _parameters(self, forms: Sequence[Form]) -> Iterator[tuple[str, Any]]:
        for name, choice, form in zip(self._names, self._choices, forms, strict=True):
            edit = (form or choice.finding.edits)[0]
            yield name, "in" if form else "out"
            if choice.wordings:
                yield f"{name} (wording)", edit.text
            for key, value in edit.settings if choice.settings else ():
                is_number = isinstance(choice.settings[key], Span)
                yield f"{name} {{{key}}}", int(value) if is_number else value

    def _forms(self, parameters: Mapping[str, Any]) -> Iterator[Form]:
        for name, choice in zip(self._names, self._choices, strict=True):
            own = choice.finding.edits
            if parameters[name] == "out":
                yield None
            elif choice.settings:
                values = {key: str(parameters[f"{name} {{{key}}}"]) for key in choice.settings}
                edit = self._ranking.with_settings(own[0], values)
                yield (edit,) if edit else ()
            else:
                text = parameters.get(f"{name} (wording)")
                yield next(((edit,) for edit in choice.wordings if edit.text == text), own)


def name_metrics(study: optuna.Study) -> None:
    with warnings.catch_warnings(action="ignore"):  # Optuna calls this experimental.
        study.set_metric_names(["predicted score", "predicted cost"])


def within(room: int, findings: Sequence[Finding], search: Search) -> list[Finding]:
    """Those that fit into so many tokens, the best gain per token first."""
    fitting = []
    for finding in sorted(findings, key=lambda f: -search.gain(f) / max(1, f.tokens)):
        if finding.tokens <= room:
            room -= finding.tokens
            fitting.append(finding)
    return fitting


def _attributes(point: Point) -> dict[str, Any]:
    texts = [edit.text for finding in point.options if finding for edit in finding.edits]
    return {"predicted seconds": point.seconds, "tokens kept": point.tokens, "edits": texts}
