"""`stripback.toml` as pydantic models."""

import os
import re
import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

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

CONFIG_NAME = "stripback.toml"
PROVIDERS = ("openai", "openai-chat", "anthropic", "local")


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


ConfigPath = Annotated[Path, AfterValidator(_beside_config)]
Url = Annotated[str, AfterValidator(_http_url)]
Command = Annotated[list[str], Field(min_length=1)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ServerConfig(Table):
    command: Command | None = None
    url: Url | None = None
    tools: ConfigPath | None = None
    source: ConfigPath | None = None
    env: dict[str, str] = {}
    headers: dict[str, str] = {}
    read_only: list[str] = []
    writes: Literal["block", "allow"] = "block"
    reset: Command | None = None
    timeout: float = Field(default=60, gt=0)

    @model_validator(mode="after")
    def _has_one_origin(self) -> Self:
        if [self.command, self.url, self.tools].count(None) != 2:
            raise ValueError("give exactly one of command, url and tools")
        return self


class PriceConfig(Table):
    """USD per million tokens. A cache price that is left out is the input price."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class ModelConfig(Table):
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
        if not colon or provider not in PROVIDERS or not (name or provider == "local"):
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
    harness: Literal["builtin", "claude-agent-sdk", "codex"] = "builtin"
    system_prompt: ConfigPath | None = None
    fixed_prompt: str | None = None
    skills: list[ConfigPath] = []
    deterministic: bool = False
    max_turns: int = Field(default=20, gt=0)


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
    proposer: ModelConfig | None = None
    judge: ModelConfig | None = None
    eval: EvalConfig | None = None
    search: SearchConfig = SearchConfig()
    budget: BudgetConfig = BudgetConfig()
    _path: Path = PrivateAttr(Path(CONFIG_NAME))

    @property
    def path(self) -> Path:
        return self._path

    @property
    def folder(self) -> Path:
        return self._path.parent

    def error(self, place: str, problem: str) -> InputError:
        return InputError(f"{self._path}: {place}: {problem}")

    def need_agent(self) -> AgentConfig:
        if self.agent is None:
            raise self.error("[agent]", 'missing. Add it, with model = "openai:gpt-5.5" or so.')
        return self.agent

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


def explain(error: ValidationError, model: type[BaseModel]) -> str:
    """The first fault that pydantic found, as its place, its cause and the fix."""
    # A misspelt key also makes the right one missing, and the misspelling is the cause.
    fault: Mapping[str, Any] = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
    location = fault["loc"]
    place = ".".join(map(str, location))
    match fault["type"]:
        case "extra_forbidden":
            problem = f"unknown key. {suggestion(location[-1], _keys_at(model, location[:-1]))}"
        case "missing":
            problem = "missing. Add it."
        case "value_error":
            problem = f"{fault['ctx']['error']}."
        case "model_type" | "dict_type":
            problem = f"should be a table of keys and values, not {one_line(fault['input'], 40)}."
        case "list_type" | "tuple_type":
            problem = f'should be a list, such as ["a", "b"], not {one_line(fault["input"], 40)}.'
        case _:
            problem = f"{fault['msg'].removeprefix('Input ')}, not {one_line(fault['input'], 40)}."
    return f"{place}: {problem}" if place else problem


def _keys_at(model: type[BaseModel], location: tuple[str | int, ...]) -> list[str]:
    for step in location:
        if field := model.model_fields.get(str(step)):
            model = _model_in(field.annotation) or model
    return list(model.model_fields)


def _model_in(annotation: object) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)
