"""Where each place of the surface is written, if that is certain."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from optimizer.source.nodes import Module, Node, folded
from optimizer.source.references import Path, Site, own_sites, sites, strings
from optimizer.source.source_tree import Sources
from optimizer.surface.edits import Place
from optimizer.surface.schema import subschemas
from optimizer.surface.stripping import Outline

_SIDES = ("inputSchema", "outputSchema")


@dataclass(eq=False)
class Want:
    """A place, with what it says today and what it should say."""

    place: Place
    old: str
    new: str
    is_string: bool = True
    side: str = ""
    path: Path = ()
    sites: list[Site] = field(default_factory=list)
    problem: str = ""

    @property
    def keyword(self) -> str:
        return str(self.place.pointer[-1]) if self.place.tool else "instructions"

    def fits(self, site: Site) -> bool:
        if site.keyword != self.keyword:
            return False
        if not self.is_string:
            return site.entry is not None
        return site.text is not None and site.text.says(self.old)

    def lies_at(self, site: Site) -> bool:
        spot = site.spot
        on_a_model = not self.side and not spot.path and site.depth == 0  # The class is the tool.
        return (self.side == spot.side or on_a_model) and self.path in (
            spot.path,
            spot.in_model or None,
        )


def wants_of(outline: Outline, before: dict[Place, str], after: dict[Place, str]) -> list[Want]:
    """Those that stay as they are count too, since they may share their source with others."""
    positions: dict[tuple[object, ...], tuple[str, Path]] = {}
    silent = []
    for name, tool in outline.tools.items():
        for side in _SIDES:
            for at, schema in subschemas(tool.get(side)):
                pointer = ("tools", name, side, *at.pointer)
                positions[pointer] = side, tuple(map(folded, at.parameter))
                if side == "outputSchema" and at.parameter and "description" not in schema:
                    silent.append(Place(f"tool:{name}", (*pointer, "description")))
    wants, homes = [], set()
    for place in (*outline.slots, *silent):
        side, path = positions.get(place.pointer[:-1], ("", ()))
        is_string = place not in outline.slots or not outline.slots[place].literal
        want = Want(place, before.get(place, ""), after.get(place, ""), is_string, side, path)
        home = (place.pointer[:2], side, path, want.keyword)
        if (place.tool or place.target == "server") and (want.old or home not in homes):
            wants.append(want)
        homes.add(home)
    return wants


@dataclass(frozen=True)
class _Declaration:
    """A node that bears a tool's name, and the sites that it leads to."""

    rank: tuple[int, ...]
    is_certain: bool
    reached: list[Site]
    fitting: dict[Want, list[Site]]


class Placer:
    def __init__(self, sources: Sources) -> None:
        self._sources = sources
        self._names: dict[Module, dict[str, list[Node]]] = {}

    def place(self, wants: Sequence[Want]) -> None:
        by_owner = defaultdict(list)
        for want in wants:
            by_owner[want.place.pointer[:2]].append(want)
        for (kind, name), own in by_owner.items():
            if kind == "tools":
                self._in_tool(str(name), own)
            else:
                self._in_server(str(name), own[0])

    def _in_server(self, name: str, want: Want) -> None:
        files = self._sources.by_server.get(name, set())
        found = [site for site in self._instructions if want.fits(site)]
        self._settle([want], [site for site in found if site.start.module.file.path in files])

    def _in_tool(self, name: str, wants: list[Want]) -> None:
        leaders, twins = self._declarations(name, wants), defaultdict(list)
        for want in wants:
            twins[want.side, want.path, want.keyword, want.old].append(want)
        for group in twins.values():
            want, found = group[0], []
            for fitting in (one.fitting[want] for one in leaders if one.is_certain):
                nearest = min((site.depth for site in fitting), default=0)
                found += [site for site in fitting if want.old or site.depth == nearest]
            at_it = (site for one in leaders for site in one.reached if want.lies_at(site))
            there = [site for site in at_it if site.entry and site.keyword == want.keyword]
            self._settle(group, found, next(iter(there), None))
            unlisted = (s for s in there if s.text and not any(w.fits(s) for w in wants))
            if found and (under := next(unlisted, None)):
                for dropped in (one for one in group if one.old and not one.new):
                    dropped.sites = []
                    dropped.problem = f"the text at {where(under)} would take its place"

    def _declarations(self, name: str, wants: list[Want]) -> list[_Declaration]:
        """Those that explain the tool best."""
        server, _, plain = name.partition("__")  # Tools of one name on two servers have a prefix.
        files = self._sources.by_server.get(server) if plain else None
        paths = {want.path[:end] for want in wants for end in range(len(want.path) + 1)}
        has_text = any(want.old and want.keyword == "description" for want in wants)
        found = []
        for node in self._named(plain if files else name):
            if (not files or node.module.file.path in files) and self._may_be_a_tool(node):
                reached = list(sites(node, paths, self._sources))
                fitting = {w: [s for s in reached if w.lies_at(s) and w.fits(s)] for w in wants}
                texts = sum(bool(own and want.old) for want, own in fitting.items())
                places = sum(map(bool, fitting.values()))
                rank = (texts, places, not self._is_copy(node), node.declared)
                # Where it explains none of the tool's text, it only shares a name with it.
                is_certain = bool(texts or node.declared or not has_text)
                found.append(_Declaration(rank, is_certain, reached, fitting))
        best = max((one.rank for one in found), default=None)
        return [one for one in found if one.rank == best]

    def _settle(self, wants: list[Want], found: Iterable[Site], other: Site | None = None) -> None:
        unique = list({(site.entry, site.text): site for site in found}.values())
        unique = [site for site in unique if not self._is_copy(site.start)] or unique
        if len(unique) == 1 or (len(unique) == len(wants) and len({w.new for w in wants}) == 1):
            for want in wants:
                want.sites = unique
            return
        if unique:
            problem = f"it may be at {where(unique[0])} or at {where(unique[1])}"
        elif other:
            problem = (
                f"{'other text is written' if other.text else 'it is computed'} at {where(other)}"
            )
        else:
            problem = ""
        for want in wants:
            want.problem = problem

    def _may_be_a_tool(self, node: Node) -> bool:
        """A plain function is one only if it is handed to something, and not just called."""
        if not (name := node.function) or name in self._sources.entry_points:
            return True
        return any(m.uses[name] > m.calls[name] for m in self._sources.mentioning(name))

    def _is_copy(self, node: Node) -> bool:
        return node.module.file.path in self._sources.copies

    def _named(self, name: str) -> Iterator[Node]:
        modules = self._sources.mentioning(name)
        # Its name may be a constant of another file.
        constants = [
            constant
            for module in modules
            for constant, definitions in module.definitions.items()
            if any(one.node.value == name for one in definitions)
        ]
        users = (module for constant in constants for module in self._sources.mentioning(constant))
        for module in dict.fromkeys([*modules, *users]):
            if module not in self._names:
                self._names[module] = self._index(module)
            yield from self._names[module].get(folded(name), ())

    def _index(self, module: Module) -> dict[str, list[Node]]:
        named = defaultdict(list)
        for node in module.nodes:
            values = (one.value for name in node.names for one, _ in strings(name, self._sources))
            for value in {folded(value) for value in values if value}:
                named[value].append(node)
        return named

    @cached_property
    def _instructions(self) -> list[Site]:
        modules = (
            m for word in ("instructions", "mcp", "server") for m in self._sources.mentioning(word)
        )
        nodes = [node for module in dict.fromkeys(modules) for node in module.nodes]
        return [site for node in nodes for site in own_sites(node, self._sources)]


def where(site: Site) -> str:
    return site.start.module.file.where(site.start.start)
