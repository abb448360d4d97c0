"""All that it takes to get rollouts: cases, scorers, models, a meter and a runner."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, dataclass

from optimizer.agents.kinds import open_agent
from optimizer.agents.protocol import Agent, Briefing
from optimizer.config import Config, ModelConfig
from optimizer.errors import Incomplete, Outage
from optimizer.evals.cases import Case
from optimizer.evals.functions import FunctionScorer
from optimizer.evals.judge import Judge
from optimizer.evals.reader import check_expected_tools, read_cases
from optimizer.evals.scoring import Scorers
from optimizer.files import digest
from optimizer.jobs.progress import Progress
from optimizer.jobs.project import Project
from optimizer.models.faults import Role
from optimizer.models.meter import Meter, MeteredModel
from optimizer.models.prices import Price, price_of_agents
from optimizer.models.protocol import Request
from optimizer.models.providers import open_model
from optimizer.rollouts.mix import Mix
from optimizer.rollouts.runner import Entrant, Runner
from optimizer.rollouts.store import Store
from optimizer.search.proposer import Proposer
from optimizer.surface.edits import BARE, Candidate
from optimizer.templates import Prompts


@dataclass(frozen=True)
class Eval:
    cases: Sequence[Case]
    functions: dict[str, FunctionScorer]

    @property
    def is_judged(self) -> bool:
        return any(case.judge for case in self.cases)


@dataclass(frozen=True)
class Rig:
    runner: Runner
    meter: Meter
    price: Price
    """The agents'."""
    mix: Mix
    prompts: Prompts
    proposer: MeteredModel | None


def read_eval(config: Config) -> Eval:
    """All that can be checked before a server starts."""
    price_of_agents(config)
    settings = config.need_eval()
    cases = read_cases(settings.cases, settings.scorer)
    functions = {}
    for case in cases:
        where = f'{settings.cases}, case "{case.id}"'
        if case.judge and config.judge is None:
            raise config.error("[judge]", f"missing, and {where} needs it. Add it, with a model.")
        if case.scorer and case.scorer not in functions:
            where = f"{config.path}: eval.scorer" if case.scorer == settings.scorer else where
            functions[case.scorer] = FunctionScorer(case.scorer, config.folder, where)
    return Eval(cases, functions)


def check_fit(project: Project, cases: Sequence[Case], progress: Progress) -> None:
    """Whether these cases can be passed with these tools."""
    config, toolbox = project.config, project.toolbox
    check_expected_tools(cases, project.outline.tools, config.need_eval().cases)
    fix = 'List the tools that only read in read_only, or set writes = "allow".'
    if len(toolbox.blocked) == len(toolbox.tools):
        problem = "the write guard would block every tool, as none has readOnlyHint"
        if any(case.needs_answer for case in cases):
            raise config.error(f"servers.{toolbox.servers[0].name}", f"{problem}. {fix}")
        progress.warn(f"{problem.capitalize()}. Calls are scored, but none is run.")
    elif toolbox.blocked:
        progress.note(
            f"The write guard blocks {len(toolbox.blocked)} of {len(toolbox.tools)} tools."
        )


@asynccontextmanager
async def open_rig(
    project: Project, eval_: Eval, store: Store, progress: Progress, propose: bool = False
) -> AsyncIterator[Rig]:
    config = project.config
    prompts, price = Prompts(config.search.prompts), price_of_agents(config)
    meter = Meter(config.budget.usd, store.spent()[1], store.add_charge)
    agents = {
        name: Role(f"agents.{name}" if name else "agent", settings, config)
        for name, settings in config.need_agents().items()
    }
    wanted = {
        "judge": config.judge if eval_.is_judged else None,
        "proposer": config.proposer if propose else None,
    }
    others = {
        table: Role(table, settings, config) for table, settings in wanted.items() if settings
    }
    async with AsyncExitStack() as stack:
        models: dict[str, MeteredModel] = {}
        opened: dict[str, Agent] = {}
        # A missing key should be found before a local model is downloaded.
        roles = [*agents.values(), *others.values()]
        for role in sorted(roles, key=lambda role: role.settings.provider == "local"):
            if role.table in others:
                models[role.table] = open_model(role, meter, prompts, progress.note)
                stack.push_async_callback(models[role.table].close)
            else:
                opened[role.table] = await open_agent(role, meter, prompts, progress.note, stack)
        priced = price.known or any(model.price.known for model in models.values())

        def brief(candidate: Candidate) -> Briefing:
            surface = project.outline.render(candidate)
            return Briefing(candidate, surface, project.front(candidate, surface))

        def on_rollout() -> None:
            progress.spent(runner.count, meter.spent if priced else None)

        def entrant(role: Role) -> Entrant:
            scoring = [role, *filter(None, [others.get("judge")])]
            agent = opened[role.table]
            return Entrant(agent, _fingerprint(project, eval_, scoring, prompts, agent))

        judge = Judge(models["judge"], prompts) if "judge" in models else None
        scorers = Scorers(judge, eval_.functions)
        entrants = {name: entrant(role) for name, role in agents.items()}
        runner = Runner(config, entrants, brief, project.toolbox, scorers, store, on_rollout)
        on_rollout()
        yield Rig(runner, meter, price, Mix.of(config), prompts, models.get("proposer"))


def proposer_for(project: Project, rig: Rig, store: Store) -> Proposer | None:
    model, settings = rig.proposer, project.config.proposer
    if model is None or settings is None:
        return None

    async def ask(prompt: str) -> str:
        key = digest([behaviour(settings), prompt])
        if store.proposal(key) is None:
            try:
                store.add_proposal(key, prompt, (await model.reply(Request(prompt))).text)
            except Outage as outage:
                raise Incomplete(f"The proposer failed: {outage}.") from None
        # Two clusters may ask the same at once. Both get the reply that a resumed run would.
        return store.proposal(key) or ""

    return Proposer(ask, rig.prompts, {t["name"]: t for t in project.outline.render(BARE).tools})


def behaviour(settings: ModelConfig) -> dict[str, object]:
    """The settings that can change what a model says. Files count by their text, elsewhere."""
    left_out = {"price", "share", "timeout", "task_timeout", "system_prompt", "skills"}
    return settings.model_dump(mode="json", exclude=left_out, exclude_defaults=True)


def _fingerprint(
    project: Project, eval_: Eval, scoring: list[Role], prompts: Prompts, agent: Agent
) -> str:
    return digest(
        [
            project.toolbox.fingerprint(),
            asdict(project.outline.surface),
            [(behaviour(role.settings), role.base_url) for role in scoring],
            [prompts.source(name) for name in ("agent", "local", "judge")],
            {name: function.fingerprint for name, function in eval_.functions.items()},
            *filter(None, [agent.fingerprint]),
        ]
    )
