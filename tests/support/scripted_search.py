"""The loop in this process, against a simulated agent that follows a test's rule."""

import asyncio
import random
from collections import Counter
from dataclasses import dataclass

from benchmarks import ours
from optimizer.evals.cases import Case
from optimizer.ideas.idea import FrontMatter, Idea
from optimizer.models.prices import Price
from optimizer.rollouts.rollout import Rollout
from optimizer.search.problem import Problem
from optimizer.search.proposals.proposer_model import Proposer
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface
from optimizer.templates import Prompts
from optimizer.trace import Call, Trace, Turn, Usage
from tests.support.projects import tool

FILLER = "It is fast. It is old. Many people use it. The platform team owns it."


@dataclass
class Does:
    rate: float = 1.0
    result_tokens: int = 100
    seconds: float = 1.0


class Agent:
    """`rule` takes all that the agent is told and a case's number. It gives a rate, or `Does`."""

    def __init__(self, rule, seed=0):
        self.rule, self.seed, self.purposes = rule, seed, Counter()

    async def rollouts(self, candidate, cases, draw):
        self.purposes[draw.purpose] += len(cases)
        return [self.rollout(candidate, case, draw) for case in cases]

    def rollout(self, candidate, case, draw):
        does = self.rule(" ".join(sorted(edit.text for edit in candidate.edits)), int(case.id))
        does = does if isinstance(does, Does) else Does(float(does))
        passed = random.Random(f"{self.seed}{candidate.id}{case.id}{draw}").random() < does.rate
        size = 300 + candidate.tokens
        turns = (
            Turn("", (Call("look", {"what": "x"}, "rows"),), Usage(size, 20)),
            Turn("done", (), Usage(size + does.result_tokens, 20)),
        )
        return Rollout(case.id, Trace(turns, seconds=does.seconds), float(passed))


def idea(name, instruction="", body="", **front):
    return Idea(name, FrontMatter(tools=("look",), instruction=instruction, **front), body)


def proposer(answer):
    """`answer` takes a prompt. Each prompt is also added to `answer.prompts`."""
    answer.prompts = []

    async def ask(prompt):
        answer.prompts.append(prompt)
        return answer(prompt)

    return Proposer(ask, Prompts(), {"look": tool("look")})


def optimize(agent, text="", cases=20, deterministic=False, search=None, trials=3, **problem):
    outline = Outline(Surface((tool("look", f"{FILLER} {text}".strip(), what=None),)))
    made = [Case(id=str(n), question=f"Task {n}?", answer=f"reply{n}") for n in range(cases)]
    given = Problem(outline, made, **{"holdout": 0} | problem)
    agent = agent if isinstance(agent, Agent) else Agent(agent)
    return asyncio.run(ours.search(given, agent, Price(), deterministic, trials, **search or {}))


def kept(run):
    return sorted(edit.text for edit in run.result.kept)


def grounds(run):
    return {refusal.text: refusal.ground for refusal in run.result.refused}
