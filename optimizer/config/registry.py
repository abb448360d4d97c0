"""The providers and harnesses that a config can name. To add one, write its class and list it here.

The lists are in this package because validation reads them. A class is given as "module:Class" and
imported on use, since SDKs are slow to import and some are optional.
"""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    class_path: str
    """A `Model` that is built from (role, prompts, say)."""
    key_variable: str = ""
    price_id: str | None = None
    """The provider's id in the genai-prices table."""
    is_local: bool = False
    """A local model is free, and has a default for its name."""
    extra: str | None = None
    """The pip extra that installs what the class imports."""


@dataclass(frozen=True)
class Harness:
    class_path: str
    """A `HarnessDriver` that is built from (role)."""
    provider: str
    """The provider whose API the harness speaks. Its class must be a `RelayableModel`."""
    extra: str | None = None


_MODELS, _AGENTS = "optimizer.models.providers", "optimizer.agents.harnesses"

PROVIDERS = {
    "openai": Provider(f"{_MODELS}.openai_responses:ResponsesModel", "OPENAI_API_KEY", "openai"),
    "openai-chat": Provider(f"{_MODELS}.openai_chat:ChatModel", "OPENAI_API_KEY", "openai"),
    "anthropic": Provider(
        f"{_MODELS}.anthropic_messages:MessagesModel", "ANTHROPIC_API_KEY", "anthropic"
    ),
    "local": Provider(f"{_MODELS}.local:LocalModel", is_local=True, extra="local"),
}
HARNESSES = {
    "claude-agent-sdk": Harness(f"{_AGENTS}.claude:Claude", "anthropic", extra="claude"),
    "codex": Harness(f"{_AGENTS}.codex:Codex", "openai", extra="codex"),
}
