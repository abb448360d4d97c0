"""All that it takes to get rollouts: a cast, a meter, a store and a runner."""

from collections.abc import AsyncIterator
from contextlib import (
    AbstractAsyncContextManager,
    asynccontextmanager,
    nullcontext,
    suppress,
)
from dataclasses import dataclass

from optimizer.config import Config
from optimizer.errors import Incomplete, Outage
from optimizer.files import digest
from optimizer.models.metered_model import MeteredModel
from optimizer.models.prices import Price, price_of_agents
from optimizer.models.protocol import Request
from optimizer.models.spending_meter import Meter
from optimizer.progress import Progress
from optimizer.rollouts.agent_mix import AgentMix
from optimizer.rollouts.budget import Budget
from optimizer.rollouts.executor import Executor
from optimizer.rollouts.runner import Runner
from optimizer.rollouts.store import Store
from optimizer.runtime.eval_set import EvalSet
from optimizer.runtime.models import Models, behaviour, open_models
from optimizer.runtime.project import Project
from optimizer.search.proposals.proposer_model import Proposer
from optimizer.surface.edits import BARE
from optimizer.templates import Prompts


@dataclass(frozen=True)
class Session:
    runner: Runner
    meter: Meter
    budget: Budget
    price: Price
    """The agents'."""
    mix: AgentMix
    prompts: Prompts
    proposer: MeteredModel | None


@asynccontextmanager
async def open_session(
    project: Project, eval_set: EvalSet, store: Store, progress: Progress, propose: bool = False
) -> AsyncIterator[Session]:
    config, price = project.config, price_of_agents(project.config)
    unanswered = store.fact("unanswered", 0.0)
    meter = Meter(config.budget.usd, store.spent()[1], store.add_charge, unanswered)
    async with (
        open_models(project, eval_set, meter, progress.note, propose) as cast,
        _executor(config, cast, meter, progress) as executor,
    ):
        priced = price.known or any(model.price.known for model in cast.models.values())
        budget = Budget(config.budget, meter, store)

        def on_rollout() -> None:
            progress.spent(budget.ended, meter.spent if priced else None)

        runner = Runner(
            config,
            executor,
            cast.fingerprints,
            store,
            budget,
            on_rollout,
            project.outline.original,
        )
        on_rollout()
        try:
            proposer = cast.models.get("proposer")
            yield Session(runner, meter, budget, price, AgentMix.of(config), cast.prompts, proposer)
        finally:
            with suppress(Incomplete):
                budget.note_the_time()


def _executor(
    config: Config, cast: Models, meter: Meter, progress: Progress
) -> AbstractAsyncContextManager[Executor]:
    if config.search.scheduler is None:
        return nullcontext(cast.executor)
    try:
        from optimizer.rollouts.dask_cluster import open_cluster
        from optimizer.runtime import dask_worker
    except ModuleNotFoundError as error:
        raise config.error(
            "search.scheduler",
            f"it needs {error.name}, which is not installed. "
            'Install Stripback with its "dask" extra: pip install ".[dask]".',
        ) from None
    return open_cluster(
        config, cast.portable, (dask_worker.execute, dask_worker.leave), meter, progress.warn
    )


def proposer_for(project: Project, session: Session, store: Store) -> Proposer | None:
    model, settings = session.proposer, project.config.proposer
    if model is None or settings is None:
        return None

    async def ask(prompt: str) -> str:
        key = digest([behaviour(settings), prompt])
        if store.proposal(key) is None:
            session.budget.check()
            try:
                store.add_proposal(key, prompt, (await model.reply(Request(prompt))).text)
            except Outage as outage:
                raise Incomplete(f"The proposer failed: {outage}.") from None
        # Two clusters may ask the same at once. Both get the reply that a resumed run would.
        return store.proposal(key) or ""

    return Proposer(
        ask, session.prompts, {t["name"]: t for t in project.outline.render(BARE).tools}
    )
