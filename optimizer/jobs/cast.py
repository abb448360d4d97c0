"""The agents, the judge and the proposer of a config, opened."""

from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict, dataclass

from optimizer.agents.kinds import open_agent
from optimizer.agents.protocol import Agent, Briefing
from optimizer.config import ModelConfig
from optimizer.evals.judge import Judge
from optimizer.evals.scoring import Scorers
from optimizer.files import digest
from optimizer.jobs.evalset import Eval
from optimizer.jobs.project import Project
from optimizer.models.faults import Role
from optimizer.models.meter import Meter
from optimizer.models.metered import MeteredModel
from optimizer.models.providers import open_model
from optimizer.rollouts.player import LocalPlayer
from optimizer.surface.edits import Candidate
from optimizer.templates import Prompts


@dataclass(frozen=True)
class Cast:
    player: LocalPlayer
    fingerprints: dict[str, str]
    """By agent: all that decides a rollout but its candidate, case and draw."""
    portable: str
    """As much of those as must be the same on every machine."""
    models: dict[str, MeteredModel]
    """The judge and the proposer, where they are needed."""
    prompts: Prompts


@asynccontextmanager
async def open_cast(
    project: Project, eval_: Eval, meter: Meter, say: Callable[[str], None], propose: bool = False
) -> AsyncIterator[Cast]:
    config, prompts = project.config, Prompts(project.config.search.prompts)
    roles = {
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
        everyone = [*roles.values(), *others.values()]
        for role in sorted(everyone, key=lambda role: role.settings.provider == "local"):
            if role.table in others:
                models[role.table] = open_model(role, meter, prompts, say)
                stack.push_async_callback(models[role.table].close)
            else:
                opened[role.table] = await open_agent(role, meter, prompts, say, stack)
        agents = {name: opened[role.table] for name, role in roles.items()}

        def brief(candidate: Candidate) -> Briefing:
            surface = project.outline.render(candidate)
            return Briefing(candidate, surface, project.front(candidate, surface))

        scorers = Scorers(
            Judge(models["judge"], prompts) if "judge" in models else None, eval_.functions
        )
        shared = [
            asdict(project.outline.surface),
            [prompts.source(name) for name in ("agent", "local", "judge")],
            {name: function.fingerprint for name, function in eval_.functions.items()},
        ]
        portable, fingerprints, servers = {}, {}, project.toolbox.fingerprint()
        for name, role in roles.items():
            scoring = [role, *filter(None, [others.get("judge")])]
            settings = [behaviour(one.settings) for one in scoring]
            portable[name] = digest([shared, settings, agents[name].fingerprint])
            fingerprints[name] = digest([portable[name], servers, [r.base_url for r in scoring]])
        player = LocalPlayer(config, agents, brief, project.toolbox, scorers)
        yield Cast(player, fingerprints, digest(portable), models, prompts)


def behaviour(settings: ModelConfig) -> dict[str, object]:
    """The settings that can change what a model says. Files count by their text, elsewhere."""
    left_out = {"price", "share", "timeout", "task_timeout", "system_prompt", "skills"}
    return settings.model_dump(mode="json", exclude=left_out, exclude_defaults=True)
