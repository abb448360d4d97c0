"""All that it takes to get rollouts: cases, scorers, models, a meter and a runner."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, dataclass

from optimizer.agents.builtin import BuiltinAgent
from optimizer.config import Config, ModelConfig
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
from optimizer.models.prices import Price
from optimizer.models.providers import open_model
from optimizer.rollouts.runner import Runner
from optimizer.rollouts.store import Store
from optimizer.surface.edits import Candidate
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
    """The agent's."""
    prompts: Prompts
    proposer: MeteredModel | None


def read_eval(config: Config) -> Eval:
    """All that can be checked before a server starts."""
    if (harness := config.need_agent().harness) != "builtin":
        raise config.error("agent.harness", f'"{harness}" is not available yet. Use "builtin".')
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
    config, agent = project.config, project.config.need_agent()
    prompts = Prompts(config.search.prompts)
    meter = Meter(config.budget.usd, store.spent()[1], store.add_charge)
    wanted = {
        "agent": agent,
        "judge": config.judge if eval_.is_judged else None,
        "proposer": config.proposer if propose else None,
    }
    roles = [Role(table, settings, config) for table, settings in wanted.items() if settings]
    async with AsyncExitStack() as stack:
        models = {}
        # A missing key should be found before a local model is downloaded.
        for role in sorted(roles, key=lambda role: role.settings.provider == "local"):
            models[role.table] = open_model(role, meter, prompts, progress.note)
            stack.push_async_callback(models[role.table].close)
        priced = any(model.price.known for model in models.values())

        def agent_for(candidate: Candidate) -> BuiltinAgent:
            surface = project.outline.render(candidate)
            return BuiltinAgent(
                surface, models["agent"], project.front(candidate, surface), agent, prompts
            )

        def on_rollout() -> None:
            progress.spent(runner.count, meter.spent if priced else None)

        judge = Judge(models["judge"], prompts) if "judge" in models else None
        scorers = Scorers(judge, eval_.functions)
        fingerprint = _fingerprint(project, eval_, roles, prompts)
        runner = Runner(config, agent_for, project.toolbox, scorers, store, fingerprint, on_rollout)
        on_rollout()
        yield Rig(runner, meter, models["agent"].price, prompts, models.get("proposer"))


def behaviour(settings: ModelConfig) -> dict[str, object]:
    """The settings that can change what a model says. Files count by their text, elsewhere."""
    left_out = {"price", "timeout", "system_prompt", "skills"}
    return settings.model_dump(mode="json", exclude=left_out, exclude_defaults=True)


def _fingerprint(project: Project, eval_: Eval, roles: list[Role], prompts: Prompts) -> str:
    scoring = [role for role in roles if role.table != "proposer"]
    return digest(
        [
            project.toolbox.fingerprint(),
            asdict(project.outline.surface),
            [(behaviour(role.settings), role.base_url) for role in scoring],
            [prompts.source(name) for name in ("agent", "local", "judge")],
            {name: function.fingerprint for name, function in eval_.functions.items()},
        ]
    )
