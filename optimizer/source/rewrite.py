"""Writes each change at its location, unless that would also change something else."""

import re
from collections import defaultdict

from optimizer.source.file import CannotPatch
from optimizer.source.locate import TextChange
from optimizer.source.nodes import Definition, Node
from optimizer.source.references import Location
from optimizer.source.source_tree import SourceTree


def write_all(located: dict[TextChange, list[Location]], tree: SourceTree) -> dict[TextChange, str]:
    """Queues the changes in their files' editors. Returns the reason for each that it refuses."""
    by_text: dict[object, list[tuple[TextChange, Location]]] = defaultdict(list)
    unlocated: dict[tuple[str, str], list[TextChange]] = defaultdict(list)
    for change, locations in located.items():
        for at in locations:
            by_text[at.text or at.field].append((change, at))
        if not locations and change.before:
            unlocated[change.keyword, change.before].append(change)
    refused: dict[TextChange, str] = {}
    for pairs in by_text.values():
        changes, locations = [change for change, _ in pairs], [at for _, at in pairs]
        try:
            if any(change.after != change.before for change in changes):
                # An equal text whose source is unknown may come from this string too.
                _write(changes + unlocated[changes[0].keyword, changes[0].before], locations, tree)
        except CannotPatch as error:
            refused |= dict.fromkeys(changes, str(error))
    return refused


def _write(changes: list[TextChange], locations: list[Location], tree: SourceTree) -> None:
    """Rewrites or removes one string of the source, which all these changes share."""
    first, at = changes[0], locations[0]
    if differing := [change for change in changes if change.after != first.after]:
        targets = " and ".join(dict.fromkeys([first.place.target, differing[0].place.target]))
        raise CannotPatch(f"{at.where} is shared by places that now differ ({targets})")
    readers: dict[Definition, set[Node]] = defaultdict(set)
    for name, definition in (pair for one in locations for pair in one.references):
        readers[definition].add(name)
    used_elsewhere = [one for one, names in readers.items() if tree.count_uses(one) > len(names)]
    if first.after:
        if used_elsewhere:
            raise CannotPatch(f"{used_elsewhere[0].name}, read at {at.where}, has other uses")
        if not (at.text and first.is_string):
            raise CannotPatch(f"the value at {at.where} is not a plain string")
        at.text.write(first.before, first.after)
        return
    if not all(one.field and one.field.removers for one in locations):
        raise CannotPatch(f"the text at {at.where} cannot be removed safely")
    removers = [remove for one in locations if one.field for remove in one.field.removers]
    for definition, names in readers.items() if not used_elsewhere else ():
        home, reader = definition.node.module, next(iter(names)).module
        same_package = definition.top_level and home.file.path.parent == reader.file.path.parent
        if definition.remove and _is_only_read(definition, tree):
            removers.append(definition.remove)
        elif reader.refuses_unused_names and not same_package:
            raise CannotPatch(f"{definition.name} or its import would be unused, at {at.where}")
    for remove in dict.fromkeys(removers):
        remove()


def _is_only_read(definition: Definition, tree: SourceTree) -> bool:
    """Returns whether the name is never imported, exported or mentioned, as in a comment."""
    name, home = definition.name, definition.node.module
    mentions = re.findall(rf"\b{re.escape(name)}\b", home.file.text())
    return tree.mentioning(name) == [home] and len(mentions) == home.uses[name] + 1
