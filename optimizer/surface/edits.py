"""Places in the surface, the edits to them, and candidates, which are sets of edits."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, get_args

from optimizer.files import digest
from optimizer.surface.clauses import clauses
from optimizer.surface.schema import Pointer
from optimizer.surface.surface import estimate_tokens

Channel = Literal["structure", "execution", "data", "text"]
CHANNELS: tuple[Channel, ...] = get_args(Channel)
"""Of two edits that do equally well, the one in the earlier channel is preferred."""
ORIGINAL = "original"
DEFERRAL = "idea:structure/deferral"
"""The origin of the one edit with which a search puts tools behind a search tool."""


@dataclass(frozen=True)
class Place:
    """One string of the surface."""

    target: str
    """`system`, `server`, `skill:NAME`, `tool:NAME` or `param:TOOL.PATH`."""
    pointer: Pointer
    """Starts with `system_prompt`, `server_instructions`, `skills` or `tools`, then a name."""

    @property
    def tool(self) -> str | None:
        return str(self.pointer[1]) if self.pointer[0] == "tools" else None

    @property
    def owner(self) -> str:
        """The target, or for a parameter the target of its tool."""
        return self.target if self.tool is None else f"tool:{self.tool}"


@dataclass(frozen=True)
class Edit:
    """One change to the stripped surface: an original instruction, or an idea's."""

    text: str
    """For an edit that is not text, this only describes it, and no agent sees it."""
    places: tuple[Place, ...]
    origin: str = ORIGINAL
    channel: Channel = "text"
    sources: tuple[str, ...] = ()
    """The texts that were cut, shortened or merged into this one."""
    settings: tuple[tuple[str, str], ...] = ()
    """The values that fill the idea's placeholders."""
    action: str = ""
    """An edit that is not text, as JSON."""

    @cached_property
    def id(self) -> str:
        pointers = [place.pointer for place in self.places]
        more = filter(None, [*self.sources, self.action])
        return digest([self.channel, self.origin, self.text, pointers, *more])

    def __hash__(self) -> int:
        return hash(self.id)

    @property
    def target(self) -> str:
        return self.places[0].target

    @property
    def targets(self) -> list[str]:
        return list(dict.fromkeys(place.target for place in self.places))

    @property
    def restores(self) -> bool:
        return self.origin == ORIGINAL and not (self.sources or self.action)

    @cached_property
    def is_clause(self) -> bool:
        """Whether it is half of an original sentence. It then takes that sentence's place."""
        cut = len(self.sources) == 1 and self.origin == ORIGINAL
        return cut and self.text in clauses(self.sources[0])

    @property
    def is_original(self) -> bool:
        """Whether all its text comes from the original."""
        return self.restores or self.is_clause

    @cached_property
    def tokens(self) -> int:
        return 0 if self.action else estimate_tokens(self.text) * len(self.places)


@dataclass(frozen=True)
class Candidate:
    """The stripped surface plus a set of edits."""

    edits: frozenset[Edit] = frozenset()
    described: bool = True
    """Whether a tool left with no description gets its name in words, as it would ship."""
    hidden: frozenset[str] = frozenset()
    """Tools that the agent neither sees nor can call."""
    is_release_1: bool = False
    """It is of a run that the first release stored, and is rendered as that release did."""

    @cached_property
    def id(self) -> str:
        edit_ids = sorted(edit.id for edit in self.edits)
        return digest([self.described, edit_ids, *sorted(self.hidden)])

    @cached_property
    def tokens(self) -> int:
        return sum(edit.tokens for edit in self.edits)

    @cached_property
    def is_text_only(self) -> bool:
        return not any(edit.action for edit in self.edits)

    def plus(self, edits: Iterable[Edit]) -> "Candidate":
        return replace(self, edits=self.edits.union(edits))

    def minus(self, edits: Iterable[Edit]) -> "Candidate":
        return replace(self, edits=self.edits.difference(edits))


def less(edits: Iterable[Edit], instructions: Iterable[Edit]) -> list[Edit]:
    """Returns the edits without these instructions, each of which may be some of one's places."""
    gone, left = {(edit.text, place) for edit in instructions for place in edit.places}, []
    for edit in edits:
        places = tuple(at for at in edit.places if (edit.text, at) not in gone)
        if places == edit.places or not edit.restores:
            left.append(edit)
        elif places:
            left.append(Edit(edit.text, places))
    return left


BARE = Candidate(described=False)
"""Only names and schemas: no tool gets even its name as a description."""
