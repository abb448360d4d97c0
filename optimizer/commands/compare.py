"""`stripback compare`: two surfaces on one eval, with a run's own verdict rule."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, closing
from dataclasses import asdict, replace
from pathlib import Path
from statistics import fmean

from pydantic import BaseModel

from optimizer.config import BudgetConfig, Config, ServerConfig, load_config
from optimizer.errors import Incomplete, InputError, some
from optimizer.evals.cases import Case
from optimizer.evaluation.check import Check, rules_of
from optimizer.evaluation.trials import Trials
from optimizer.evaluation.verdict import Verdict
from optimizer.files import digest
from optimizer.progress import Progress
from optimizer.rollouts.rollout import Draw, Rollout
from optimizer.rollouts.store import Store
from optimizer.runs.build_result import checked, measured
from optimizer.runs.result import Change, Checked, Measured, Spent
from optimizer.runtime.eval_set import check_fit, read_eval
from optimizer.runtime.project import Project, open_project
from optimizer.runtime.session import Session, open_session
from optimizer.servers.tool_file import read_tool_file
from optimizer.stats.intervals import mean_interval
from optimizer.surface.edits import BARE, Candidate
from optimizer.surface.stripping import Outline

# They only tell the sides apart. Each side's runner is asked for its own whole surface.
_OLD, _NEW = BARE, Candidate()


class Compared(BaseModel):
    verdict: Verdict
    old: Measured
    new: Measured
    change: Change
    margin: float
    check: Checked
    why: str
    deterministic: bool
    cost_change: float
    """As a share of the old cost, paired by case."""
    cost_interval: tuple[float, float] | None
    worse: list[str]
    cases: int
    errors: dict[str, int]
    spent: Spent


class _Sides:
    def __init__(self, old: tuple[Project, Session], new: tuple[Project, Session]) -> None:
        self._sides = {_OLD: old, _NEW: new}
        new[1].runner.references_from = old[1].runner

    async def rollouts(
        self, candidate: Candidate, cases: Sequence[Case], draw: Draw
    ) -> list[Rollout]:
        project, session = self._sides[candidate]
        try:
            return await session.runner.rollouts(project.outline.original, cases, draw)
        except Incomplete as stop:
            halved = " Each side has half of it." if "budget." in str(stop) else ""
            raise Incomplete(f"{stop}{halved}") from None


async def compare(
    old: Path, new: Path, given: Path | None, agent: str | None, progress: Progress
) -> Compared:
    """Each side is a config or a tool file. The agent and the eval are the same for both."""
    default = Path("stripback.toml") if _is_tools(new) else new
    config = load_config(given or default).only_agent(agent).on_one_machine()
    eval_set = read_eval(config)
    async with AsyncExitStack() as stack:
        projects = [await stack.enter_async_context(_open(side, config)) for side in (old, new)]
        check_fit(projects[1], eval_set, progress)
        projects[1].toolbox.turn = projects[0].toolbox.turn  # They may reset the same data.
        stores = [stack.enter_context(closing(Store())) for _ in projects]
        rigs = [
            await stack.enter_async_context(open_session(project, eval_set, store, progress))
            for project, store in zip(projects, stores, strict=True)
        ]
        rules = replace(
            rules_of(config, rigs[1].price, len(eval_set.cases)),
            changed_tools=_changed_tools(*(project.outline for project in projects)),
        )
        marks = {digest([asdict(p.outline.surface), p.toolbox.fingerprint()]) for p in projects}
        if len(marks) == 1:  # Any difference is noise, so the fewest trials will do.
            rules = replace(rules, most_rounds=rules.least_rounds)
        trials = Trials(_Sides(*zip(projects, rigs, strict=True)), rules.deterministic)
        progress.stage("running both")
        found = await Check(trials, _OLD, rules.mix.per_agent(eval_set.cases)).run(_NEW, rules)
        if len(marks) == 1:
            found = replace(found, verdict="unchanged", why="Both sides are the same.")
        spent = [store.spent() for store in stores]
    final, price = found.comparison, rules.price
    old_tokens, new_tokens = (project.outline.original.tokens for project in projects)
    before, check = measured(final.original, old_tokens, rules), checked(found, new_tokens, rules)
    costs = rules.mix.by_case(final.differences(lambda rollout: price.cost(rollout.trace)))
    was = before.cost_usd or before.cost_tokens or 1
    low, high = mean_interval(costs)
    return Compared(
        verdict=found.verdict,
        old=before,
        new=check.candidate,
        change=check.change,
        margin=rules.margin,
        check=check,
        why=found.why,
        deterministic=rules.deterministic,
        cost_change=fmean(costs) / was,
        cost_interval=(low / was, high / was) if len(costs) > 1 else None,
        worse=found.worse,
        cases=len(eval_set.cases),
        errors=rigs[0].runner.errors + rigs[1].runner.errors,
        spent=Spent(rollouts=sum(n for n, _ in spent), usd=sum(usd for _, usd in spent)),
    )


def _changed_tools(old: Outline, new: Outline) -> set[str]:
    return {name for name, tool in old.tools.items() if new.tools.get(name) != tool}


def _is_tools(side: Path) -> bool:
    return side.suffix.lower() == ".json"


@asynccontextmanager
async def _open(side: Path, shared: Config) -> AsyncIterator[Project]:
    """A tool file gives the text. Its calls go to the servers of the shared config."""
    listing = read_tool_file(side) if _is_tools(side) else None
    own = shared if listing else load_config(side)
    if listing and all(server.tools for server in shared.servers.values()):
        own = shared.model_copy(update={"servers": {"main": ServerConfig(tools=side)}})
    async with open_project(_for_one_side(own, shared)) as project:
        if listing:
            if gone := [t["name"] for t in listing.tools if t["name"] not in project.outline.tools]:
                raise InputError(
                    f"{side}: no server has {some(gone)}. Compare two configs instead."
                )
            said = {"main": listing.instructions}
            surface = replace(
                project.outline.surface, tools=listing.tools, server_instructions=said
            )
            project = replace(project, outline=Outline(surface))
        yield project


def _for_one_side(own: Config, shared: Config) -> Config:
    """Its own servers and prompt files, and half of the budget and of the concurrency."""
    files = {
        key: getattr(own.any_agent, key) for key in ("system_prompt", "skills") if own.any_agent
    }
    usd, rollouts = shared.budget.usd, shared.budget.rollouts
    search = {"concurrency": max(1, shared.search.concurrency // 2)}
    return own.model_copy(
        update={
            "agent": shared.agent and shared.agent.model_copy(update=files),
            "agents": {name: one.model_copy(update=files) for name, one in shared.agents.items()},
            "judge": shared.judge,
            "eval": shared.eval,
            "search": shared.search.model_copy(update=search),
            "budget": BudgetConfig(
                usd=usd and usd / 2,
                rollouts=rollouts and rollouts // 2,
                minutes=shared.budget.minutes,
            ),
        }
    )
