"""The reader of each file suffix. To add a language, subclass `Module` and list it here."""

from optimizer.source.languages.go import Go
from optimizer.source.languages.python import Python
from optimizer.source.languages.typescript import TypeScript
from optimizer.source.languages.yaml_openapi import Yaml
from optimizer.source.nodes import Module

READERS: dict[str, type[Module]] = {
    ".py": Python,
    ".go": Go,
    **dict.fromkeys((".ts", ".mts", ".cts", ".tsx", ".js", ".mjs", ".cjs", ".jsx"), TypeScript),
    ".json": TypeScript,
    **dict.fromkeys((".yaml", ".yml"), Yaml),
}
DEFAULT_READER = TypeScript  # For a file that the config names, with any other suffix.
