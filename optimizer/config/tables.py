"""The tables of `stripback.toml`. Those that name a model are in `model_tables.py`."""

import os
import re
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import Field, PrivateAttr, model_validator

from optimizer.config.fields import Command, ConfigPath, PythonName, Table, Url
from optimizer.config.model_tables import AgentConfig, ModelConfig, merge_agents
from optimizer.config.oauth_table import OAuthConfig
from optimizer.errors import InputError, suggestion

CONFIG_NAME = "stripback.toml"
VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")
_Channel = Literal["structure", "execution", "data", "text"]
Policy = Literal["forward", "block", "recording"]


class ServerConfig(Table):
    command: Command | None = None
    url: Url | None = None
    tools: ConfigPath | None = None
    python: PythonName | None = None
    source: ConfigPath | None = None
    cwd: ConfigPath | None = None
    env: dict[str, str] = {}
    headers: dict[str, str] = {}
    oauth: OAuthConfig | None = None
    read_only: list[str] = []
    writes: Literal["block", "allow"] = "block"
    policy: dict[str, Policy] = {}
    recorded_calls: ConfigPath | None = None
    record: bool = False
    reset: Command | None = None
    timeout: float = Field(default=60, gt=0)

    @property
    def has_authorization_header(self) -> bool:
        return "authorization" in map(str.lower, self.headers)

    @model_validator(mode="after")
    def _oauth_can_apply(self) -> Self:
        if self.oauth and not self.url:
            raise ValueError("oauth is for a server with a url. Remove it")
        if self.oauth and self.has_authorization_header:
            raise ValueError("give either oauth or an Authorization header")
        return self

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if [self.command, self.url, self.tools, self.python].count(None) != 3:
            raise ValueError("give exactly one of command, url, tools and python")
        return self


class EvalConfig(Table):
    cases: ConfigPath | None = None
    traces: ConfigPath | None = None
    steps: int | None = Field(default=None, gt=0, le=10_000)
    share_traces: bool = False
    trials: int = Field(default=3, gt=0)
    holdout: float = Field(default=0.3, ge=0, lt=1)
    scorer: str | None = None
    rubric: str | None = None
    columns: dict[str, str] = {}
    ignore_assertions: list[str] = []
    database: ConfigPath | None = None
    answers: ConfigPath | None = None

    @model_validator(mode="after")
    def _has_cases_or_traces(self) -> Self:
        if not (self.cases or self.traces):
            raise ValueError('give cases = "cases.jsonl", or traces = "logs.jsonl", or both')
        return self

    def need_cases(self) -> Path:
        if self.cases is None:
            raise InputError('eval.cases: missing. Add cases = "cases.jsonl" beside the traces.')
        return self.cases


class SearchConfig(Table):
    ideas: ConfigPath | None = None
    prompts: ConfigPath | None = None
    seed: int = 0
    concurrency: int = Field(default=8, gt=0)
    scheduler: str | None = Field(default=None, min_length=1)
    rate: float = Field(default=0.1, ge=0)
    cache: Literal["cold", "warm"] = "cold"
    margin: float = Field(default=0.05, gt=0, lt=1)
    max_tokens: int | None = Field(default=None, ge=0)
    max_seconds: float | None = Field(default=None, gt=0)
    study_rollouts: int = Field(default=60, ge=0)
    channels: list[_Channel] = list(get_args(_Channel))
    defer: Literal["offer", "ship", "off"] = "offer"
    untested: Literal["keep", "strip"] = "keep"
    protect: bool = True
    tools: list[str] | None = None
    pin: list[Annotated[str, Field(min_length=1)]] = []
    release: list[Annotated[str, Field(min_length=1)]] = []

    def optimizes(self, tool: str | None) -> bool:
        if tool is None or self.tools is None or tool in self.tools:
            return True
        return any(fnmatchcase(tool, pattern) for pattern in self.tools if "*" in pattern)


class BudgetConfig(Table):
    usd: float | None = Field(default=None, ge=0)
    rollouts: int | None = Field(default=None, ge=0)
    minutes: float | None = Field(default=None, ge=0)


class ScheduleConfig(Table):
    max_age_days: float = Field(default=30, ge=0)


class Config(Table):
    servers: dict[str, ServerConfig] = {}
    agent: AgentConfig | None = None
    agents: dict[str, AgentConfig] = {}
    proposer: ModelConfig | None = None
    judge: ModelConfig | None = None
    eval: EvalConfig | None = None
    search: SearchConfig = SearchConfig()
    budget: BudgetConfig = BudgetConfig()
    schedule: ScheduleConfig = ScheduleConfig()
    _path: Path = PrivateAttr(Path(CONFIG_NAME))

    @model_validator(mode="before")
    @classmethod
    def _agents_share_the_agent_table(cls, data: Any) -> Any:
        shared, agents = data.get("agent", {}), data.get("agents")
        if not (agents and isinstance(agents, dict) and isinstance(shared, dict)):
            return data
        return data | {"agent": None, "agents": merge_agents(shared, agents)}

    @property
    def path(self) -> Path:
        return self._path

    @property
    def folder(self) -> Path:
        return self._path.parent

    def error(self, place: str, problem: str) -> InputError:
        return InputError(f"{self._path}: {place}: {problem}")

    @property
    def any_agent(self) -> AgentConfig | None:
        """One of the agents, for reading the keys that they all share."""
        return next(iter(self.agents.values()), self.agent)

    @property
    def has_servers(self) -> bool:
        """Whether every tool can be called, as `serve` needs. A file or a log only lists them."""
        return bool(self.servers) and not any(one.tools for one in self.servers.values())

    def need_agent(self) -> AgentConfig:
        if self.any_agent is None:
            raise self.error("[agent]", 'missing. Add it, e.g. with model = "openai:gpt-5.5".')
        return self.any_agent

    def need_agents(self) -> dict[str, AgentConfig]:
        """Returns the agents by name. A plain `[agent]` has the empty name."""
        return self.agents or {"": self.need_agent()}

    def only_agent(self, name: str | None) -> Self:
        if name is None:
            return self
        if name not in self.agents:
            fix = suggestion(name, self.agents) if self.agents else "Leave out --agent."
            raise self.error(f"[agents.{name}]", f"missing. {fix}")
        return self.model_copy(update={"agents": {name: self.agents[name]}})

    def without_cluster(self) -> Self:
        """Returns a copy with no cluster, whose workers would miss changes made in memory."""
        search = self.search.model_copy(update={"scheduler": None})
        return self.model_copy(update={"search": search})

    def need_eval(self) -> EvalConfig:
        if self.eval is None:
            raise self.error("[eval]", 'missing. Add it, with cases = "cases.jsonl".')
        return self.eval

    def expand(self, text: str, place: str) -> str:
        """Fills in `${NAME}`. This is done on use, so that the config never holds a secret."""

        def value(match: re.Match[str]) -> str:
            if match[2] is not None:
                return os.environ.get(match[1]) or match[2]
            if match[1] not in os.environ:
                raise self.error(place, f"the variable {match[1]} is not set. Export it.")
            return os.environ[match[1]]

        return VARIABLE.sub(value, text)
