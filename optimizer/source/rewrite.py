"""Writing what was placed, unless that would change anything else."""

import re
from collections import defaultdict
from collections.abc import Sequence

from optimizer.source.file import Unplaceable
from optimizer.source.locate import Want, where
from optimizer.source.nodes import Definition, Node
from optimizer.source.references import Site
from optimizer.source.source_tree import Sources

Claim = tuple[Want, Site]


def write_all(wants: Sequence[Want], sources: Sources) -> None:
    """Gives each that cannot be written its `problem`."""
    sharing: dict[object, list[Claim]] = defaultdict(list)
    lost: dict[tuple[str, str], list[Want]] = defaultdict(list)
    for want in wants:
        for site in want.sites:
            sharing[site.text or site.entry].append((want, site))
        if not want.sites and want.old:
            lost[want.keyword, want.old].append(want)
    for claims in sharing.values():
        first = claims[0][0]
        try:
            if any(want.new != want.old for want, _ in claims):
                _write(claims, lost.get((first.keyword, first.old), []), sources)
        except Unplaceable as problem:
            for want, _ in claims:
                want.problem = str(problem)


def _write(claims: list[Claim], lost: list[Want], sources: Sources) -> None:
    """`lost` say the same from an unknown source, which may be this one."""
    (first, site), sharers = claims[0], [*(want for want, _ in claims), *lost]
    if differing := [want for want in sharers if want.new != first.new]:
        targets = " and ".join(dict.fromkeys([first.place.target, differing[0].place.target]))
        raise Unplaceable(f"{where(site)} is shared by places that now differ ({targets})")
    readers: dict[Definition, set[Node]] = defaultdict(set)
    for _, claimed in claims:
        for name, definition in claimed.links:
            readers[definition].add(name)
    used_elsewhere = [one for one, names in readers.items() if sources.uses(one) > len(names)]
    if first.new:
        if used_elsewhere:
            raise Unplaceable(f"{used_elsewhere[0].name}, read at {where(site)}, has other uses")
        if not (site.text and first.is_string):
            raise Unplaceable(f"it is no plain string at {where(site)}")
        site.text.write(first.old, first.new)
        return
    entries = dict.fromkeys(claimed.entry for _, claimed in claims)
    removers = [entry.remove for entry in entries if entry and entry.remove]
    if len(removers) < len(entries):
        raise Unplaceable(f"it cannot be left out at {where(site)}")
    for definition, names in readers.items() if not used_elsewhere else ():
        home, reader = definition.node.module, next(iter(names)).module
        if definition.remove and _is_only_read(definition, sources):
            removers.append(definition.remove)
        elif reader.refuses_unused_names and not (
            definition.top_level and home.file.path.parent == reader.file.path.parent
        ):
            raise Unplaceable(f"{definition.name} or its import would be unused, at {where(site)}")
    for remove in removers:
        remove()


def _is_only_read(definition: Definition, sources: Sources) -> bool:
    """Not imported, exported or spoken of anywhere."""
    name, home = definition.name, definition.node.module
    mentions = re.findall(rf"\b{re.escape(name)}\b", home.file.text())
    return sources.mentioning(name) == [home] and len(mentions) == home.uses[name] + 1
