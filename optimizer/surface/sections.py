"""Finds the sections of a system prompt or a skill that no passing case exercises."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

from optimizer.surface.references import tools_named
from optimizer.surface.structure import LOWEST_LEVEL, Structure
from optimizer.surface.surface import NO_SPACES, name_in_words

# A section with only such words in its heading is about every task.
_GENERAL = """about agent and are assistant background behavior behaviour can context for from
general guidance guidelines has have how important info instructions introduction not notes overview
prompt purpose role system task that the this tips tool tools usage use using was what when which
will with workflow you your"""
_STEM_LETTERS, _SHARED_WORDS = 5, 3


@dataclass
class Section:
    title: str
    """Empty for text that is under no heading of its own."""
    pieces: list[str] = field(default_factory=list)


def unexercised(
    structure: Structure,
    name: str,
    tasks: Sequence[str],
    tools: Collection[str],
    called: Collection[str],
) -> dict[str, str]:
    """Returns, by sentence, the title of its section, for the sections that no task is about.

    `tasks` has each passing case's question and called tools. `name` is a skill's, or empty.
    """
    sections, asked = [*_sections(structure, name)], [_stems(task) for task in tasks]
    # "Book a flight" and "Cancel a flight" differ in one word, which alone counts.
    in_titles = Counter(word for title in {one.title for one in sections} for word in _stems(title))
    in_texts = Counter(word for one in sections for word in _stems(" ".join(one.pieces)))

    def is_exercised(section: Section) -> bool:
        text = " ".join(section.pieces)
        named = tools_named(text, tools)
        if named and named.isdisjoint(called):
            return False
        if not (title := _stems(section.title)):
            return bool(tasks)
        topic = {word for word in title if in_titles[word] == 1} or title
        own = {word for word in _stems(text) if in_texts[word] == 1}
        return any(topic & words or len(own & words) >= _SHARED_WORDS for words in asked)

    idle = (one for one in sections if not is_exercised(one))
    return {piece: one.title for one in idle for piece in one.pieces}


def _sections(structure: Structure, name: str) -> Iterator[Section]:
    """Under a general heading or none, each paragraph is a section, which only its tools place."""
    prose = structure.prose
    levels = [_level(structure, index) for index in range(len(prose.pieces))]
    top = min(filter(None, levels), default=0)
    has_a_title = levels[:1] == [top] and levels.count(top) == 1
    above: list[tuple[int, str]] = [(0, name)]
    section = Section(name)
    for index, (piece, level) in enumerate(zip(prose.pieces, levels, strict=True)):
        if level and not (has_a_title and index == 0):
            own = structure.title(index)
            above = [one for one in above if one[0] < level]
            above.append((level, own if _stems(own) else above[-1][1]))
            yield section
            section = Section(above[-1][1])
        elif not section.title and prose.gaps[index].count("\n") > 1:
            yield section
            section = Section("")
        section.pieces.append(piece)
    yield section


def _level(structure: Structure, index: int) -> int | None:
    """A tag starts a section too, and so does a longer line or a lead-in in capitals."""
    piece = structure.prose.pieces[index]
    is_tag = structure.prose.blocks[index].kind == "open"
    is_capitals = re.fullmatch(r"[A-Z][A-Z &/-]{3,60}:?", piece)
    return structure.level(index) or (LOWEST_LEVEL if is_tag or is_capitals else None)


def _stems(text: str) -> set[str]:
    general = {*_GENERAL.split()}
    words = re.findall(rf"[^\W\d_{NO_SPACES}]{{3,}}", name_in_words(text).casefold())
    pairs = re.findall(f"(?=([{NO_SPACES}]{{2}}))", text)
    stems = (re.sub("(?<=...)(?:ing|ed|e?s|e)$", "", w) for w in words if w not in general)
    return {*pairs, *(stem[:_STEM_LETTERS] for stem in stems)}
