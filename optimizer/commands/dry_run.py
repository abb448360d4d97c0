"""`stripback run --dry-run`: forecasts a run's rollouts, money and saving without a model."""

import json
import math
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import get_args

from optimizer.agents.search_clients import deferring_clients
from optimizer.agents.tool_loading import is_always_loaded
from optimizer.commands.idea import ideas_folder
from optimizer.config import AgentConfig, Config
from optimizer.evals.cases import Case, counted
from optimizer.evals.steps.step_case import StepCase, coverage_of
from optimizer.evaluation.check import rules_of
from optimizer.ideas.idea import read_ideas
from optimizer.models.prices import price_of_agents
from optimizer.models.prompt_cache import Cache
from optimizer.models.provider_tools import ProviderTools
from optimizer.models.request_options import options_for
from optimizer.progress import Progress
from optimizer.report.dry_run import Plan, Saving
from optimizer.rollouts.agent_mix import AgentMix
from optimizer.rules.finder import rules_by_classifier
from optimizer.runs import history
from optimizer.runs.result import FEW_CASES
from optimizer.runtime.eval_set import EvalSet, read_eval, with_steps
from optimizer.runtime.patchable import patchable
from optimizer.runtime.preflight import preflight
from optimizer.runtime.project import Project, open_project
from optimizer.runtime.writing_servers import check_state_cases
from optimizer.search.deferral_plans import measuring_rollouts
from optimizer.search.forecast import Workload
from optimizer.search.holdout import split_cases
from optimizer.search.problem import Problem
from optimizer.surface.edits import Candidate
from optimizer.surface.held_text import Coverage, hold
from optimizer.surface.surface import estimate_tokens
from optimizer.tool_search.local import HITS
from optimizer.trace import Trace, Turn, Usage

# Guesses at a task, which the first real rollouts replace.
CALLS_FOR_AN_ANSWER, REPLY_TOKENS, RESULT_TOKENS = 2, 150, 500
# Most rollouts of a run carry little text. The original's and the denser sweeps are the rest.
ORIGINAL_SHARE = 0.45
SEARCH_TOKENS = 40  # A query, and the names of its hits.


@dataclass(frozen=True)
class _Sizes:
    """A candidate's tokens, as far as they are sent."""

    text: int
    """All but the tools."""
    tools: dict[str, int]
    always_loaded: frozenset[str]

    def prefix(self, defers: bool) -> int:
        names = self.always_loaded if defers else self.tools
        return self.text + sum(self.tools[name] for name in names)

    def found(self, case: Case) -> int:
        """The tools that a case is known to need, and as many usual ones as fill a search."""
        deferred = {n: size for n, size in self.tools.items() if n not in self.always_loaded}
        needed = {call.tool for call in case.expected} & deferred.keys()
        others = [size for name, size in deferred.items() if name not in needed]
        room = min(len(others), max(0, HITS - len(needed)))
        return sum(deferred[name] for name in needed) + round(room * fmean(others or [0]))


async def dry_run(config: Config, out: Path | None, progress: Progress) -> Plan:
    """Makes a run's checks, but for the keys. It calls no model or tool, and writes nothing."""
    eval_set, ideas = read_eval(config), read_ideas(ideas_folder(config))
    opened = history.opened_cases(config, history.choose_folder(config, out))
    async with open_project(config) as project:
        eval_set = with_steps(eval_set, project, for_search=True)
        preflight(project, eval_set, ideas, progress)
        for warning in check_state_cases(project, eval_set.cases):
            progress.warn(warning)
        plan = make_plan(project, eval_set, opened)
    plan.patchable = patchable(config, project.outline)
    for warning in plan.warnings:
        progress.warn(warning)
    return plan


def make_plan(
    project: Project, eval_set: EvalSet, opened: Collection[str], follows: bool = False
) -> Plan:
    """The forecast is for a first run. One that `follows` another mostly takes less."""
    config, outline = project.config, project.outline
    agent, cases, steps = config.need_agent(), eval_set.cases, eval_set.search_steps
    searched, held_out = split_cases(cases, config.need_eval().holdout, config.search.seed, opened)
    vouching = cases if steps else searched
    expected = [call for case in vouching for call in case.expected]
    tasks = [" ".join([c.topic, *(call.tool for call in c.expected)]) for c in vouching]
    coverage = coverage_of(vouching, [Coverage(expected).paths], tasks)
    held, _ = hold(outline, coverage, config.search, rules_by_classifier(outline.instructions))
    open_ended = any(case.needs_answer for case in searched)
    surely_held = [one for one in held if not (open_ended and one.reason == "untested")]
    stripped, barest = (
        Candidate(frozenset(one.instruction for one in some)) for some in (held, surely_held)
    )
    price, mix = price_of_agents(config), AgentMix.of(config)
    agents = [(own, price.by_agent.get(name, price)) for name, own in config.need_agents().items()]
    caches = get_args(Cache)

    sent = {one: _sizes(project, one) for one in {outline.original, stripped, barest}}

    def cost(candidate: Candidate, cache: Cache) -> float:
        return fmean(
            rates.cost(_guess(case, sent[candidate], own), cache=cache)
            for own, rates in agents
            for case in cases
        )

    def saving(candidate: Candidate) -> Saving:
        shares = {c: 1 - cost(candidate, c) / (cost(outline.original, c) or 1) for c in caches}
        return Saving(
            tokens=outline.original.tokens - candidate.tokens,
            cost_share=max(0.0, shares[price.cache]),
            cold_share=shares["cold"],
            warm_share=shares["warm"],
        )

    # A run sends most candidates many times in a row, but its sweeps send others only once.
    full, little = cost(outline.original, "warm"), cost(stripped, "cold")
    each = ORIGINAL_SHARE * full + (1 - ORIGINAL_SHARE) * little if price.known else None
    before, after = sent[outline.original], sent[barest]
    missed = [
        rates.cache_minimum
        for own, rates in agents
        if after.prefix(own.defer_tools) < rates.cache_minimum <= before.prefix(own.defer_tools)
    ]
    sizes = mix.size * len(cases), mix.size * len(steps or searched)
    rules, clients = rules_of(config, price, len(cases)), deferring_clients(config)
    problem = Problem(
        outline, cases, config=config.search, rules=rules, clients=clients, steps=steps
    )
    work = Workload(*sizes, rules, bool(steps), measuring_rollouts(problem, sizes[1]))
    forecast, margin = work.forecast(), config.search.margin
    more = "Raise eval.steps" if eval_set.steps_decide else "Add cases"
    narrow = (
        f"If the agent's results vary, {counted(cases)} can seldom rule out a loss of "
        f"{100 * margin:g} points, and then the original stays. {more}, raise eval.trials, or "
        f"set search.margin = {math.ceil(100 * work.narrowest_margin) / 100:g}."
    )
    tokens, by_reason = outline.original.tokens, Counter[str]()
    for one in held:
        by_reason[one.reason] += one.instruction.tokens
    few = f"With {counted(cases)}, a result may not hold widely. Aim for {FEW_CASES} or more."
    shortfall = None if follows else forecast.shortfall(config.budget, each)
    warnings = [few * (len(cases) < FEW_CASES), shortfall]
    warnings += [narrow * (work.narrowest_margin > margin and not agent.deterministic)]
    return Plan(
        cases=len(cases),
        unit=eval_set.unit,
        held_out=len(cases if steps else held_out),
        rollouts=forecast,
        usd=each and each * forecast.expected,
        usd_a_rollout=each,
        margin=margin,
        check_rollouts=work.check,
        narrowest_margin=work.narrowest_margin,
        longest_check_rollouts=work.longest_check,
        assumed_turns=fmean(len(_guess(case, before, agent).turns) for case in cases),
        instruction_tokens=tokens,
        within_reach=saving(stripped),
        at_most=saving(barest),
        cache=price.cache,
        cache_minimum=int(max(missed)) if missed else None,
        held=dict(+by_reason),
        uncovered_tools=[tool for tool in outline.tools if tool not in coverage.paths],
        warnings=list(filter(None, warnings)),
    )


def _sizes(project: Project, candidate: Candidate) -> _Sizes:
    surface = project.outline.render(candidate)
    functions = zip(surface.tools, ProviderTools(surface.tools).functions, strict=True)
    texts = [surface.system_prompt, surface.instructions, *surface.skills.values()]
    return _Sizes(
        estimate_tokens("".join([project.config.need_agent().fixed_prompt or "", *texts])),
        {
            tool["name"]: estimate_tokens(json.dumps(function.fields(), ensure_ascii=False))
            for tool, function in functions
        },
        frozenset(tool["name"] for tool in surface.tools if is_always_loaded(tool)),
    )


def _guess(case: Case, sizes: _Sizes, agent: AgentConfig) -> Trace:
    calls = len(case.calls) if case.calls is not None else CALLS_FOR_AN_ANSWER
    is_step = isinstance(case, StepCase)
    defers = agent.defer_tools and not is_step
    asked, growth = case.question_tokens, REPLY_TOKENS + RESULT_TOKENS
    first = sizes.prefix(defers) + asked
    found = sizes.found(case) if defers and calls else 0
    count = 1 if is_step else max(1, calls + case.needs_answer)
    start = first + found + SEARCH_TOKENS * bool(found)
    turns = [Turn("", (), Usage(start + n * growth, REPLY_TOKENS)) for n in range(count)]
    if found:
        is_local = agent.harness == "builtin" and not (
            agent.is_own or options_for(agent).tool_search
        )
        turns[:1] = (
            Turn("", (), Usage(first, SEARCH_TOKENS)),
            replace(turns[0], has_new_tools=is_local),
        )
    return Trace(tuple(turns[: agent.max_turns]), question_tokens=asked)
