"""Whether the patched servers list what was measured."""

from collections.abc import Collection
from dataclasses import dataclass

from optimizer.source.nodes import folded
from optimizer.source.string_literals import alike
from optimizer.surface.edits import BARE, Candidate, Place
from optimizer.surface.stripping import Outline


@dataclass(frozen=True)
class Verification:
    stale: list[Place]
    """They say what they said before the patch: the server needs a build or a deployment."""
    wrong: list[str]
    """The targets that are neither as they were nor as they should be."""
    remade: list[Place]
    """Titles that are gone from the source, and that the framework now makes from names."""


def verify(
    outline: Outline, candidate: Candidate, placed: Collection[Place], today: Outline
) -> Verification:
    """White space is not compared, as frameworks differ in what they dedent and strip."""
    before, after = outline.texts(outline.original), outline.texts(candidate)
    listed, stale, wrong, remade = today.texts(today.original), [], [], []
    for place in before | after | listed:
        was, now = before.get(place, ""), listed.get(place, "")
        if alike(now, after.get(place, "") if place in placed else was):
            continue
        if place not in after and _is_made_from_a_name(place, now):
            remade.append(place)
        elif alike(now, was):
            stale.append(place)
        else:
            wrong.append(place.target)
    old, new = ({tool["name"]: tool for tool in o.render(BARE).tools} for o in (outline, today))
    wrong += [f"tool:{name}" for name in old | new if old.get(name) != new.get(name)]
    return Verification(stale, list(dict.fromkeys(wrong)), remade)


def _is_made_from_a_name(place: Place, text: str) -> bool:
    names = {folded(str(step)) for step in place.pointer[1:-1]}
    return place.pointer[-1] == "title" and folded("".join(text.split())) in names
