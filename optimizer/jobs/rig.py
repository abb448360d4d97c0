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
from optimizer.jobs.cast import Cast, behaviour, open_cast
from optimizer.jobs.evalset import Eval
from optimizer.jobs.progress import Progress
from optimizer.jobs.project import Project
from optimizer.models.meter import Meter
from optimizer.models.metered import MeteredModel
from optimizer.models.prices import Price, price_of_agents
from optimizer.models.protocol import Request
from optimizer.proposing.proposer import Proposer
from optimizer.rollouts.allowance import Allowance
from optimizer.rollouts.mix import Mix
from optimizer.rollouts.player import Player
from optimizer.rollouts.runner import Runner
from optimizer.rollouts.store import Store
from optimizer.surface.edits import BARE
from optimizer.templates import Prompts


@dataclass(frozen=True)
class Rig:
    runner: Runner
    meter: Meter
    allowance: Allowance
    price: Price
    """The agents'."""
    mix: Mix
    prompts: Prompts
    proposer: MeteredModel | None


@asynccontextmanager
async def open_rig(
    project: Project, eval_: Eval, store: Store, progress: Progress, propose: bool = False
) -> AsyncIterator[Rig]:
    config, price = project.config, price_of_agents(project.config)
    unanswered = store.fact("unanswered", 0.0)
    meter = Meter(config.budget.usd, store.spent()[1], store.add_charge, unanswered)
    async with (
        open_cast(project, eval_, meter, progress.note, propose) as cast,
        _player(config, cast, meter, progress) as player,
    ):
        priced = price.known or any(model.price.known for model in cast.models.values())
        allowance = Allowance(config.budget, meter, store)

        def on_rollout() -> None:
            progress.spent(allowance.ended, meter.spent if priced else None)

        runner = Runner(
            config,
            player,
            cast.fingerprints,
            store,
            allowance,
            on_rollout,
            project.outline.original,
        )
        on_rollout()
        try:
            proposer = cast.models.get("proposer")
            yield Rig(runner, meter, allowance, price, Mix.of(config), cast.prompts, proposer)
        finally:
            with suppress(Incomplete):
                allowance.note_the_time()


def _player(
    config: Config, cast: Cast, meter: Meter, progress: Progress
) -> AbstractAsyncContextManager[Player]:
    if config.search.scheduler is None:
        return nullcontext(cast.player)
    try:
        from optimizer.jobs import worker
        from optimizer.rollouts.cluster import open_cluster
    except ModuleNotFoundError as error:
        raise config.error(
            "search.scheduler",
            f"it needs {error.name}, which is not installed. "
            'Install Stripback with its "dask" extra: pip install ".[dask]".',
        ) from None
    return open_cluster(config, cast.portable, (worker.play, worker.leave), meter, progress.warn)


def proposer_for(project: Project, rig: Rig, store: Store) -> Proposer | None:
    model, settings = rig.proposer, project.config.proposer
    if model is None or settings is None:
        return None

    async def ask(prompt: str) -> str:
        key = digest([behaviour(settings), prompt])
        if store.proposal(key) is None:
            rig.allowance.check()
            try:
                store.add_proposal(key, prompt, (await model.reply(Request(prompt))).text)
            except Outage as outage:
                raise Incomplete(f"The proposer failed: {outage}.") from None
        # Two clusters may ask the same at once. Both get the reply that a resumed run would.
        return store.proposal(key) or ""

    return Proposer(ask, rig.prompts, {t["name"]: t for t in project.outline.render(BARE).tools})
