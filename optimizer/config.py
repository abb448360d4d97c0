"""`stripback.toml` as pydantic models."""

import os
import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from optimizer.errors import InputError, one_line, suggestion
from optimizer.files import read_text
from optimizer.validation import explain

CONFIG_NAME = "stripback.toml"
PROVIDERS = ("openai", "openai-chat", "anthropic", "local")
HARNESS_PROVIDERS = {"claude-agent-sdk": "anthropic", "codex": "openai"}
_FOR_HARNESSES = (
    "tool_output_tokens",
    "builtin_tools",
    "builtin_prompt",
    "defer_tools",
    "defer_skills",
    "options",
)
_FOR_ALL_AGENTS = ("system_prompt", "skills", "deterministic")


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path.parts[0]} is nobody's home folder. Write the path out") from None


def _http_url(url: str) -> str:
    if not url.startswith(("http://", "https://", "${")):
        raise ValueError("must start with http:// or https://")
    return url


def _python_name(name: str) -> str:
    module, _, attribute = name.rpartition(":")
    if not (module and attribute.isidentifier()):
        raise ValueError('write it as "file.py:NAME" or "package.module:NAME"')
    return name


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
Url = Annotated[str, AfterValidator(_http_url)]
PythonName = Annotated[str, AfterValidator(_python_name)]
Command = Annotated[list[str], Field(min_length=1)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ServerConfig(Table):
    command: Command | None = None
    url: Url | None = None
    tools: ConfigPath | None = None
    python: PythonName | None = None
    source: ConfigPath | None = None
    env: dict[str, str] = {}
    headers: dict[str, str] = {}
    read_only: list[str] = []
    writes: Literal["block", "allow"] = "block"
    reset: Command | None = None
    timeout: float = Field(default=60, gt=0)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if [self.command, self.url, self.tools, self.python].count(None) != 3:
            raise ValueError("give exactly one of command, url, tools and python")
        return self


class PriceConfig(Table):
    """USD per million tokens. A cache price that is left out is the input price."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class ModelConfig(Table):
    providers: ClassVar[tuple[str, ...]] = PROVIDERS

    model: str
    base_url: Url | None = None
    price: PriceConfig | None = None
    reasoning_effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = (
        None
    )
    temperature: float | None = Field(default=None, ge=0)
    max_output_tokens: int = Field(default=8192, gt=0)
    timeout: float = Field(default=300, gt=0)

    @field_validator("model")
    @classmethod
    def _names_its_provider(cls, model: str) -> str:
        provider, colon, name = model.partition(":")
        if not colon or provider not in cls.providers or not (name or provider in ("local", "own")):
            prefixes = ", ".join(f"{known}:" for known in PROVIDERS)
            raise ValueError(f'write it as "provider:name", starting with one of {prefixes}')
        return model

    @property
    def provider(self) -> str:
        return self.model.partition(":")[0]

    @property
    def name(self) -> str:
        return self.model.partition(":")[2]


class AgentConfig(ModelConfig):
    providers: ClassVar[tuple[str, ...]] = (*PROVIDERS, "own")

    harness: Literal["builtin", "claude-agent-sdk", "codex"] = "builtin"
    system_prompt: ConfigPath | None = None
    fixed_prompt: str | None = None
    skills: list[ConfigPath] = []
    deterministic: bool = False
    max_turns: int = Field(default=20, gt=0)
    share: float = Field(default=1, gt=0)
    python: PythonName | None = None
    command: Command | None = None
    task_timeout: float = Field(default=900, gt=0)
    tool_output_tokens: int | None = Field(default=None, gt=0)
    builtin_tools: bool = False
    builtin_prompt: bool = False
    defer_tools: bool = False
    defer_skills: bool = False
    options: dict[str, Any] = {}

    @property
    def is_own(self) -> bool:
        return bool(self.python or self.command)

    @model_validator(mode="before")
    @classmethod
    def _own_agent_takes_any_model(cls, table: Any) -> Any:
        """Its model only names a price, so it may be any provider's, or be left out."""
        if isinstance(table, dict) and table.keys() & {"python", "command"}:
            model = table.get("model", "")
            if isinstance(model, str) and model.partition(":")[0] not in PROVIDERS:
                return table | {"model": f"own:{model}"}
        return table

    @model_validator(mode="after")
    def _fits_its_harness(self) -> Self:
        provider = HARNESS_PROVIDERS.get(self.harness)
        if sum(map(bool, (provider, self.python, self.command))) > 1:
            raise ValueError("give only one of harness, python and command")
        if self.provider == "own" and not self.is_own:
            raise ValueError('"own:" is no provider. Name your agent with python or command')
        if provider and self.provider != provider:
            raise ValueError(f'{self.harness} needs a model that starts with "{provider}:"')
        if provider and self.temperature is not None:
            raise ValueError(f"{self.harness} takes no temperature. Remove it")
        for key in () if provider else _FOR_HARNESSES:
            if getattr(self, key):
                raise ValueError(f"{key} is a setting of a harness. Remove it, or set harness")
        return self


class EvalConfig(Table):
    cases: ConfigPath
    trials: int = Field(default=3, gt=0)
    holdout: float = Field(default=0.3, ge=0, lt=1)
    scorer: str | None = None


class SearchConfig(Table):
    ideas: ConfigPath | None = None
    prompts: ConfigPath | None = None
    seed: int = 0
    concurrency: int = Field(default=8, gt=0)
    rate: float = Field(default=0.1, ge=0)
    max_tokens: int | None = Field(default=None, ge=0)
    max_seconds: float | None = Field(default=None, gt=0)
    study_rollouts: int = Field(default=60, ge=0)
    channels: list[Literal["structure", "execution", "data", "text"]] = [
        "structure",
        "execution",
        "data",
        "text",
    ]
    untested: Literal["keep", "strip"] = "keep"
    protect: bool = True
    pin: list[Annotated[str, Field(min_length=1)]] = []


class BudgetConfig(Table):
    usd: float | None = Field(default=None, ge=0)
    rollouts: int | None = Field(default=None, ge=0)


class Config(Table):
    servers: dict[str, ServerConfig] = {}
    agent: AgentConfig | None = None
    agents: dict[str, AgentConfig] = {}
    proposer: ModelConfig | None = None
    judge: ModelConfig | None = None
    eval: EvalConfig | None = None
    search: SearchConfig = SearchConfig()
    budget: BudgetConfig = BudgetConfig()
    _path: Path = PrivateAttr(Path(CONFIG_NAME))

    @model_validator(mode="before")
    @classmethod
    def _agents_share_the_agent_table(cls, data: Any) -> Any:
        shared, agents = data.get("agent", {}), data.get("agents")
        if not (agents and isinstance(agents, dict) and isinstance(shared, dict)):
            return data
        merged = {}
        for name, own in agents.items():
            if not isinstance(own, dict):
                raise ValueError(f"agents.{name}: not a table. Give each agent an [agents.NAME]")
            if not re.fullmatch(r"\w[\w-]*", name):
                raise ValueError(f'agents."{name}": use only letters, digits, "-" and "_"')
            if key := next((key for key in _FOR_ALL_AGENTS if key in own), None):
                raise ValueError(f"agents.{name}.{key}: all agents share it. Move it to [agent]")
            merged[name] = shared | own
        return data | {"agent": None, "agents": merged}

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
        """For the keys that all agents share."""
        return next(iter(self.agents.values()), self.agent)

    def need_agent(self) -> AgentConfig:
        if self.any_agent is None:
            raise self.error("[agent]", 'missing. Add it, with model = "openai:gpt-5.5" or so.')
        return self.any_agent

    def need_agents(self) -> dict[str, AgentConfig]:
        """By name. That of a plain `[agent]` is empty."""
        return self.agents or {"": self.need_agent()}

    def only_agent(self, name: str | None) -> Self:
        if name is None:
            return self
        if name not in self.agents:
            fix = suggestion(name, self.agents) if self.agents else "Leave out --agent."
            raise self.error(f"[agents.{name}]", f"missing. {fix}")
        return self.model_copy(update={"agents": {name: self.agents[name]}})

    def need_eval(self) -> EvalConfig:
        if self.eval is None:
            raise self.error("[eval]", 'missing. Add it, with cases = "cases.jsonl".')
        return self.eval

    def expand(self, text: str, place: str) -> str:
        """Fill in `${NAME}` at the moment of use, so that no secret sits in the config."""

        def value(match: re.Match[str]) -> str:
            if match[1] not in os.environ:
                raise self.error(place, f"the variable {match[1]} is not set. Export it.")
            return os.environ[match[1]]

        return re.sub(r"\$\{(\w+)\}", value, text)


def load_config(path: Path) -> Config:
    path = path / CONFIG_NAME if path.is_dir() else path
    if not path.exists():
        raise InputError(f"{path}: no such config. Check the path, or run `stripback init`.")
    try:
        data = tomllib.loads(read_text(path, "the config"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {one_line(error)}. Correct it there.") from None
    try:
        config = Config.model_validate(data, context={"folder": path.parent})
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error, Config)}") from None
    config._path = path
    return config
