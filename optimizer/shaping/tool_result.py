"""A tool's result, as a server sent it or as an agent gets it."""

from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from typing import Any

from optimizer.shaping.json_data import Data, compact, parse

SHORT = 300  # Characters. A text up to this is about the data, and a longer one is the data.


@dataclass(frozen=True)
class ToolResult:
    blocks: tuple[dict[str, Any], ...] = ()
    """MCP's content, as on the wire."""
    structured: Any = None
    is_error: bool = False
    meta: dict[str, Any] | None = None
    blocked: bool = False
    """The write guard did not forward the call."""
    error_code: int | None = None
    """The server answered with a protocol error, and not with a result."""

    @classmethod
    def saying(cls, text: str, is_error: bool = False) -> "ToolResult":
        return cls((text_block(text),), is_error=is_error)

    @property
    def texts(self) -> list[str]:
        return [block["text"] for block in self.blocks if block["type"] == "text"]

    @cached_property
    def shown(self) -> str:
        """As one text, for an agent that takes no other content."""
        if not self.blocks and self.structured is not None:
            return compact(self.structured)
        return "\n".join(map(_as_text, self.blocks))

    @property
    def text_data(self) -> Data | None:
        return self._read[1]

    @property
    def heading(self) -> str:
        """A line of prose before `text_data`."""
        return self._read[0]

    @cached_property
    def _read(self) -> tuple[str, Data | None]:
        text = "\n".join(self.texts)
        if (data := _in_parts(self.texts) or parse(text)) is not None:
            return "", data
        first, _, rest = text.lstrip().partition("\n")
        if first.startswith(("[", "{")):
            return "", _in_parts([line for line in text.split("\n") if line.strip()])
        data = parse(rest) if len(first) <= SHORT else None
        return "" if data is None else first, data

    @property
    def is_duplicated(self) -> bool:
        """Whether the structured half says nothing that the text does not."""
        halves = [self.structured]
        if isinstance(self.structured, dict) and len(self.structured) == 1:
            halves += self.structured.values()  # Frameworks wrap what is not an object.
        same = [self.text_data, [self.text_data], "\n".join(self.texts), self.texts, [*self.blocks]]
        return any(half is not None and half in same for half in halves)


def _in_parts(texts: list[str]) -> Data | None:
    """Some servers send a list as one block, or one line, for each item."""
    parts = list(takewhile(lambda part: part is not None, map(parse, texts))) if texts[1:] else []
    return parts if parts and len(parts) == len(texts) else None


def text_block(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def _as_text(block: dict[str, Any]) -> str:
    text: str | None = block.get("resource", block).get("text")
    return f"[{block['type']} {block.get('uri', 'not shown')}]" if text is None else text
