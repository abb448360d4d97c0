"""Tries cheaper replacements for kept edits: other wordings, settings, ideas and channels."""

from collections.abc import Sequence
from itertools import cycle, groupby, islice
from statistics import fmean

import numpy as np
import optuna

from optimizer.ideas.settings import Span, starting_points
from optimizer.search.effects.prediction import LIKELY, PROBABLE
from optimizer.search.effects.priors import Column
from optimizer.search.problem import Problem
from optimizer.search.proposals.from_ideas import Proposals
from optimizer.search.sweeps import Sweeps
from optimizer.shaping.error_edits import ErrorHint
from optimizer.shaping.registry import as_edit
from optimizer.surface.edits import Edit

SAMPLE = 4  # Rollouts for a first look at an alternative.
_CONFIRMING = 12  # More, if the model then prefers it. Two in three will seldom pass that.
_IDEAS_PER_EDIT = 3


class Replacements:
    def __init__(self, problem: Problem, sweeps: Sweeps, proposals: Proposals) -> None:
        self._problem, self._sweeps, self._proposals = problem, sweeps, proposals
        self._pool, self._left = sweeps.pool, problem.config.study_rollouts
        self._done: set[Edit] = set()

    async def try_all(self) -> None:
        """Tries replacements for each kept edit that has had none tried yet."""
        for edit in [edit for edit in self._kept() if edit not in self._done]:
            for other in self._substitutes(edit):
                await self._try([edit], other)
            for other in self._proposals.wordings(edit):
                await self._try([edit], other, is_study=True)
            if self._proposals.settings(edit):
                await self._tune(edit)
        texts = sorted((e for e in self._kept() if not (e.action or e in self._done)), key=_owner)
        for _, same_tool in groupby(texts if self._problem.proposer else (), _owner):
            edits = [*same_tool]
            if not await self._shorten(edits) and len(edits) > 1:
                for edit in edits:
                    await self._shorten([edit])
        self._done.update(self._kept())

    def _kept(self) -> list[Edit]:
        helps = self._sweeps.prediction.helps
        shipped = self._pool.shipped(self._pool.with_context(self._sweeps.choice().subset))
        return [edit for edit in shipped if helps[self._pool.numbers([edit])].max() >= PROBABLE]

    def _cases(self, edits: Sequence[Edit]) -> list[str]:
        prediction, numbers = self._sweeps.prediction, self._pool.numbers(edits)
        return prediction.reached(numbers, False) or prediction.reached(numbers, False, "cost")

    def _substitutes(self, edit: Edit) -> list[Edit]:
        """Returns proposals that have not failed its cases, and its text as an error hint."""
        cases, [own, *_] = self._cases([edit]), self._pool.numbers([edit])
        trials = [(c, r) for c, r in self._sweeps.effects.seen if r.case_id in cases]
        failed = [(c, r) for c, r in trials if not (r.passed or self._pool.subset(c)[own])]
        tools = {None, *(call.tool for _, rollout in trials for call in rollout.trace.calls)}
        found = [
            other
            for other in self._pool.edits
            if other.origin != edit.origin and not other.is_original
            if other.places[0].tool in tools
            if other.tokens < edit.tokens or other.channel != edit.channel
            if failed and sum(other in candidate.edits for candidate, _ in failed) < 2
        ][:_IDEAS_PER_EDIT]
        errors = [c for _, r in failed for c in r.trace.calls if c.is_error and not c.blocked]
        if errors and not edit.action and not any(one.channel == "execution" for one in found):
            hint = as_edit(ErrorHint(kind="error-hint", say=edit.text), errors[0].tool, edit.origin)
            # It costs its cases a turn, where the text costs every task its tokens.
            prediction = self._sweeps.prediction
            a_turn = prediction.cost_unit / fmean(len(r.trace.turns) or 1 for _, r in trials) / 2
            text_cost = prediction.text_costs[self._pool.numbers([edit])].sum()
            if text_cost * len(prediction.cases) > a_turn * len(cases):
                found += filter(self._problem.allows, [hint])
        return found

    async def _shorten(self, edits: Sequence[Edit]) -> bool:
        questions = [self._sweeps.effects.cases[name].question for name in self._cases(edits)]
        for other in await self._proposals.shorter(edits, questions):
            await self._try(edits, other)
            if other in (kept := self._kept()) and not any(edit in kept for edit in edits):
                return True
        return False

    async def _tune(self, edit: Edit) -> None:
        """Tries the listed values and the ends of ranges, and then those that TPE suggests."""
        settings, seed = self._proposals.settings(edit), self._problem.config.seed % 2**32
        sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=3)
        study, worths = optuna.create_study(direction="maximize", sampler=sampler), {}
        for values in starting_points(settings):
            study.enqueue_trial(
                {k: int(v) if isinstance(settings[k], Span) else v for k, v in values.items()}
            )
        for _ in range(self._left // SAMPLE):
            if self._left < SAMPLE:
                break
            trial = study.ask()
            values = {
                name: str(
                    trial.suggest_int(name, setting.low, setting.high, log=setting.is_wide)
                    if isinstance(setting, Span)
                    else trial.suggest_categorical(name, setting)
                )
                for name, setting in settings.items()
            }
            others = self._proposals.with_settings(edit, values)
            best = next((kept for kept in self._kept() if kept.origin == edit.origin), edit)
            for other in (other for other in others if other not in worths):
                worths[other] = await self._try([best], other, is_study=True)
            study.tell(trial, worths[others[0]] if others else -1)

    async def _try(self, old: Sequence[Edit], new: Edit, is_study: bool = False) -> float:
        """Runs `new` in place of `old` on their cases, and returns its mean worth per task."""
        sweeps, cases, numbers = self._sweeps, self._cases(old), self._pool.numbers(old)
        if not cases or (is_study and self._left < SAMPLE):
            return -1
        prediction, chosen = sweeps.prediction, self._pool.with_context(sweeps.choice().subset)
        shared_effects = {
            column: [name for name, one in prediction.posteriors.items() if one.chance[n] >= LIKELY]
            for n in prediction.likely
            if not ((column := prediction.columns[n]).is_harm or column.edits.isdisjoint(numbers))
        }
        sample, more = (self._in_turn(old, count) for count in (SAMPLE, _CONFIRMING))
        sides = np.array([chosen, chosen])
        sides[0, [*numbers, *(n for column in shared_effects for n in column.edits)]] = False
        price, rate = self._problem.rules.price, self._problem.config.rate
        # Text that refers to `old` is run with `new`, but would bring `old` back without it.
        ends = np.array([sides[0] & self._pool.without(chosen, numbers), chosen])
        scores, costs = (prediction.by_case(name, ends) for name in ("score", "cost"))
        midway = dict(zip(prediction.cases, (scores - rate * costs).mean(0), strict=True))

        sweeps.offer({new: set()})
        [number] = self._pool.numbers([new])
        subset = np.append(sides[0], np.zeros(len(self._pool.edits) - len(chosen), bool))
        subset[number] = True
        # What it costs other cases shows only on them.
        others = [name for name in prediction.cases if name not in cases and new.action]
        self._left -= SAMPLE * is_study
        rollouts, _ = await sweeps.run(
            [(subset, sample), (subset, others[: SAMPLE * (not is_study)])]
        )
        worth = fmean(r.score - rate * price.cost(r.trace) / prediction.cost_unit for r in rollouts)
        if new not in old and worth > fmean(midway[rollout.case_id] for rollout in rollouts):
            for column, measures in shared_effects.items():
                sweeps.effects.expect([Column(column.edits | {number})], cases, *measures)
            if new.settings or new.action:
                sweeps.effects.expect([Column(frozenset([number]), is_harm=True)], cases, "cost")
            if sweeps.choice().subset[number]:
                self._left -= _CONFIRMING * is_study
                await sweeps.run([(subset, more)])
        return worth

    def _in_turn(self, edits: Sequence[Edit], each: int) -> list[str]:
        return [name for edit in edits for name in islice(cycle(self._cases([edit])), each)]


def _owner(edit: Edit) -> str:
    return edit.places[0].owner
