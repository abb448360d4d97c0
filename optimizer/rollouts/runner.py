"""Gets rollouts: from the store if they were paid for, and otherwise from the executor."""

import asyncio
from collections import Counter, deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, replace

from optimizer.config import Config
from optimizer.errors import Incomplete, InputError, TooManyErrors, is_refusal
from optimizer.evals.cases import Case
from optimizer.evals.scorers.registry import Scorers, is_matched
from optimizer.evals.steps.step_case import StepCase
from optimizer.files import digest
from optimizer.rollouts.agent_mix import AgentMix
from optimizer.rollouts.budget import Budget
from optimizer.rollouts.concurrency import gather_all
from optimizer.rollouts.executor import Executor
from optimizer.rollouts.rollout import Draw, Rollout, SearchBudgetUsed
from optimizer.rollouts.store import Store
from optimizer.surface.edits import Candidate, Edit
from optimizer.trace import Trace

# So many errors among the latest rollouts are an outage, and going on would only waste the budget.
OUTAGE_ERRORS, OUTAGE_WINDOW = 8, 16
OUTAGE_CASES = 3  # The trials of one case come in a row, and may all fail for its own sake.
# An original that does a thing in a third of its replays shows it in 96% of such samples.
STEP_REFERENCES = 8
SAME_ANSWER = "In substance, the reply gives the same answer as this earlier one:"


class Runner:
    def __init__(
        self,
        config: Config,
        executor: Executor,
        fingerprints: Mapping[str, str],
        store: Store,
        budget: Budget,
        on_rollout: Callable[[], None],
        original: Candidate,
        identify: Callable[[Candidate], str] = lambda candidate: candidate.id,
    ) -> None:
        """`fingerprints` has, by agent, a digest of the settings that can change a rollout."""
        self._executor, self._fingerprints, self._mix = executor, fingerprints, AgentMix.of(config)
        self._store, self._budget, self._on_rollout = store, budget, on_rollout
        self._original, self._identify, self.references_from = original, identify, self
        self._references: dict[tuple[str, int], asyncio.Future[Rollout]] = {}
        self._step_references = 1 if config.need_agent().deterministic else STEP_REFERENCES
        self._slots = asyncio.Semaphore(config.search.concurrency)
        self._latest: deque[str | None] = deque(maxlen=OUTAGE_WINDOW)
        self._stopped: Incomplete | InputError | None = None
        self.errors: Counter[str] = Counter()
        self.blocked: Counter[str] = Counter()
        self._shown: dict[str, dict[Edit, bool]] = {name: {} for name in fingerprints}

    @property
    def count(self) -> int:
        return self._budget.ended

    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        return await gather_all(self._labelled(candidate, case, draw) for case in cases)

    def never_shown(self) -> dict[str, list[Edit]]:
        """Returns, by agent, the text that its harness never passed to the model."""
        return {
            name: [edit for edit, shown in edits.items() if not shown]
            for name, edits in self._shown.items()
        }

    async def reference(self, case: Case, index: int = 0) -> Rollout:
        """Returns one of the original's answers to a case that has no expected answer."""
        if (key := (case.id, index)) not in self._references:
            asked = self._rollout(self._original, case, Draw("reference", index=index))
            self._references[key] = asyncio.ensure_future(asked)
        try:
            return await self._references[key]
        except Incomplete:
            self._references.pop(key, None)
            raise

    def _is_the_original(self, candidate: Candidate) -> bool:
        return self.references_from is self and candidate == self._original

    async def _labelled(self, candidate: Candidate, case: Case, draw: Draw) -> Rollout:
        if isinstance(case, StepCase):
            return await self._step(candidate, case, draw)
        if case.is_unlabelled:
            reference = await self.references_from.reference(case)
            if reference.error or not (answer := (reference.trace.answer or "").strip()):
                error = reference.error or "the original gave no answer to judge by"
                self.errors[error] += 1
                return Rollout(case.id, Trace(), error=error)
            case = case.changed(judge=f"{SAME_ANSWER}\n{answer}")
        return await self._rollout(candidate, case, draw)

    async def _step(self, candidate: Candidate, step: StepCase, draw: Draw) -> Rollout:
        """Most replays are decided by the recording, so the original's is fetched only at need."""
        rollout = None if step.needs_reference else await self._rollout(candidate, step, draw)
        if rollout and not (rollout.passed and step.may_fall_short(rollout.trace)):
            return rollout
        reference = await self.references_from.reference(step.as_recorded())
        if reference.error:
            self.errors[reference.error] += 1
            return Rollout(step.id, Trace(), error=reference.error)
        step = step.given(reference.trace)
        rollout = rollout or await self._rollout(candidate, step, draw)
        if rollout.error or not step.has_the_action(rollout.trace):
            return rollout
        # If the original could fail for differing from itself, a steadier candidate would gain.
        passes = self._is_the_original(candidate) or await self._is_like_the_original(step, rollout)
        return replace(rollout, score=float(passes))

    async def _is_like_the_original(self, step: StepCase, rollout: Rollout) -> bool:
        """Replays the original again while none of its replays has these calls and arguments."""
        for index in range(self._step_references):
            reference = (await self.references_from.reference(step.as_recorded(), index)).trace
            # A replay that strays says nothing of these calls, and must not excuse them.
            is_relevant = not index or step.has_the_action(reference)
            if is_relevant and not step.falls_short(rollout.trace, reference):
                return True
        return False

    async def _rollout(self, candidate: Candidate, case: Case, draw: Draw) -> Rollout:
        name = self._mix.agent(case.id) or next(iter(self._fingerprints))
        key = digest(
            [self._fingerprints[name], self._identify(candidate), case.key, *astuple(draw)]
        )
        if (rollout := self._store.rollout(key)) is None:
            async with self._slots:
                if self._stopped:
                    raise type(self._stopped)(*self._stopped.args)
                self._budget.start()
                try:
                    rollout = await self._executor.execute(name, candidate, case)
                    self._store.add_rollout(key, candidate, draw, rollout)
                    self._count(rollout)
                    if self._looks_like_an_outage():
                        await self._confirm_outage(name, candidate, case, rollout)
                except SearchBudgetUsed:
                    raise
                except (Incomplete, InputError) as stop:
                    self._stopped = self._stopped or stop
                    raise
        elif rollout.error:
            self.errors[rollout.error] += 1
        elif is_matched(case) and not rollout.trace.question_tokens:
            rollout = await _matched_again(rollout, case)
        self.blocked.update(call.tool for call in rollout.trace.calls if call.blocked)
        if rollout.trace.unseen is not None:
            shown, unseen = self._shown[name], set(rollout.trace.unseen)
            shown |= {e: shown.get(e, False) or e.id not in unseen for e in candidate.edits}
        return rollout

    def _count(self, rollout: Rollout) -> None:
        self._budget.end()
        # A provider that refuses a case is up, however many such cases come in a row.
        may_be_outage = rollout.error and not is_refusal(rollout.error)
        self._latest.append(rollout.case_id if may_be_outage else None)
        if rollout.error:
            self.errors[rollout.error] += 1
        self._on_rollout()

    def _looks_like_an_outage(self) -> bool:
        failed = list(filter(None, self._latest))
        is_many = len(failed) >= OUTAGE_ERRORS and len({*failed}) >= OUTAGE_CASES
        return is_many and bool(self._latest[-1])

    async def _confirm_outage(
        self, agent: str, candidate: Candidate, case: Case, failed: Rollout
    ) -> None:
        """Stops for an outage, unless the original runs the same case without an error."""
        control = self.references_from
        self._latest.clear()
        if not self._is_the_original(candidate):
            control._budget.start()
            failed = await control._executor.execute(agent, control._original, case)
            control._store.add_rollout("", control._original, Draw("control"), failed)
            control._count(failed)
        if failed.error and not is_refusal(failed.error):
            self._store.forget_errors()
            raise TooManyErrors(f"Too many rollouts ended in errors. The last: {failed.error}.")


async def _matched_again(rollout: Rollout, case: Case) -> Rollout:
    """Scores a rollout of the first release anew, as its matcher passed wrong replies."""
    score, is_unclear = await Scorers().score(case, rollout.trace)
    return replace(rollout, score=score, trace=replace(rollout.trace, is_unclear=is_unclear))
