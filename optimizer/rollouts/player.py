"""Playing one rollout: the agent's attempt, and its score."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import lru_cache
from typing import Protocol

from optimizer.agents.protocol import Agent, Briefing
from optimizer.config import Config
from optimizer.config.secrets import HIDDEN, Secrets
from optimizer.errors import Outage, ScorerError, TaskTimeout
from optimizer.evals.calls import fits
from optimizer.evals.cases import Case
from optimizer.evals.scoring import Scorers
from optimizer.rollouts.mix import Mix
from optimizer.rollouts.rollout import Rollout
from optimizer.servers.toolbox import Toolbox
from optimizer.shaping.action import Arguments
from optimizer.shaping.output import Output
from optimizer.surface.edits import Candidate
from optimizer.trace import Call, Trace

ATTEMPTS = 2  # On top of each request's retries. The second also finds a restarted server.


class Player(Protocol):
    async def play(self, agent: str, candidate: Candidate, case: Case) -> Rollout:
        """A passing fault is the rollout's error. A lasting one is raised."""


class LocalPlayer:
    def __init__(
        self,
        config: Config,
        agents: Mapping[str, Agent],
        brief: Callable[[Candidate], Briefing],
        toolbox: Toolbox,
        scorers: Scorers,
    ) -> None:
        self._agents, self._toolbox, self._scorers = agents, toolbox, scorers
        self._brief = lru_cache(maxsize=2 * config.search.concurrency)(brief)
        self._mix, self._secrets = Mix.of(config), Secrets.of(config)

    async def play(self, agent: str, candidate: Candidate, case: Case) -> Rollout:
        """It is scored as it happened. All that follows sees it without the config's secrets."""
        rollout, hide = await self._attempt(self._agents[agent], candidate, case), self._secrets
        return replace(
            rollout, trace=_hidden(rollout.trace, hide), error=hide.in_data(rollout.error)
        )

    def _briefing(self, candidate: Candidate, case: Case) -> Briefing:
        if case.offered is not None:
            others = self._toolbox.digests.keys() - case.offered
            candidate = replace(candidate, hidden=candidate.hidden | others)
        briefing = self._brief(candidate)

        def canned(tool: str, arguments: Arguments) -> Output | None:
            fitting = (one for one in case.results or () if fits(one, Call(tool, arguments)))
            return next((Output.saying(one.text, one.is_error) for one in fitting), None)

        return (
            replace(briefing, front=briefing.front.answering(canned)) if case.results else briefing
        )

    async def _attempt(self, agent: Agent, candidate: Candidate, case: Case) -> Rollout:
        trace, error, written = Trace(), "", self._mix.as_written(case)
        for _ in range(ATTEMPTS):
            try:
                # Scoring is inside, since a user's scorer may look at what the agent wrote.
                async with self._toolbox.fresh():
                    trace = await agent.attempt(self._briefing(candidate, case), written)
                    trace = replace(trace, agent=self._mix.agent(case.id))
                    # A rubric that quotes the original's answer lacks its secrets.
                    seen = _hidden(trace, self._secrets) if HIDDEN in (case.judge or "") else trace
                    return Rollout(case.id, trace, await self._scorers.score(written, seen))
            except (ScorerError, TaskTimeout) as failure:
                return Rollout(case.id, trace, error=str(failure))
            except Outage as outage:
                error = str(outage)
        return Rollout(case.id, trace, error=error)


def _hidden(trace: Trace, hide: Secrets) -> Trace:
    turns = (
        replace(
            turn,
            text=hide.in_text(turn.text),
            calls=tuple(
                replace(
                    call, arguments=hide.in_data(call.arguments), result=hide.in_text(call.result)
                )
                for call in turn.calls
            ),
        )
        for turn in trace.turns
    )
    return replace(trace, turns=tuple(turns))
