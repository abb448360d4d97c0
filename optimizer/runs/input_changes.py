"""Lists what has changed since a finished run: models, tools, ideas, cases and settings."""

from collections.abc import Mapping
from pathlib import Path

from optimizer.errors import some
from optimizer.runs.folder import RunFolder
from optimizer.runs.handover import Handover, Inputs
from optimizer.source.verify import verify
from optimizer.surface.stripping import Outline


def changes_since(last: Path, today: Outline, now: Inputs) -> list[str]:
    """The last run's own patch, landed in whole or in part, is no change."""
    was, run = Handover.read(last).inputs, RunFolder(last)
    places = run.outline.slots.keys() | today.slots.keys()
    tools = verify(run.outline, run.selection, places, today).wrong
    found = [
        ("The model has", _differences(was.models, now.models)),
        ("The tools have", [*dict.fromkeys(tools)]),
        ("The ideas have", _differences(was.ideas, now.ideas)),
        ("The cases have", _differences(was.cases, now.cases)),
        ("The settings have", _differences(was.settings, now.settings)),
    ]
    return [f"{subject} changed: {some(names)}." for subject, names in found if names]


def _differences(was: Mapping[str, str], now: Mapping[str, str]) -> list[str]:
    return [
        name + (" (new)" if name not in was else " (gone)" if name not in now else "")
        for name in {**now, **was}
        if was.get(name) != now.get(name)
    ]
