"""Counts what was damaged or left out, and names the first few places of each kind."""

from collections import Counter, defaultdict

from optimizer.conversations.formats.base import Damage

_PLACES = 5


class Remarks:
    def __init__(self) -> None:
        self._counts: Counter[tuple[str, str]] = Counter()
        self._places: defaultdict[tuple[str, str], list[str]] = defaultdict(list)

    def add(self, noun: str, what: str, where: str) -> None:
        self._counts[noun, what] += 1
        places = self._places[noun, what]
        if len(places) < _PLACES and where not in places:
            places.append(where)

    def wants_place(self, noun: str, what: str) -> bool:
        """Whether one more of this kind would be named, and not only counted."""
        return len(self._places[noun, what]) < _PLACES

    def damage(self, damage: Damage) -> None:
        noun = "record" if ", line " in damage.where else "file"
        fate = "left out" if damage.is_left_out else "read in part"
        self.add(noun, f"{fate}, as {damage.cause}", damage.where)

    def lines(self) -> list[str]:
        lines = []
        for (noun, what), count in self._counts.items():
            places = self._places[noun, what]
            more = "; …" if count > len(places) == _PLACES else ""
            counted = f"1 {noun}" if count == 1 else f"{count:,} {noun}s, each"
            lines.append(f"{counted} {what} ({'; '.join(places)}{more}).")
        return lines
