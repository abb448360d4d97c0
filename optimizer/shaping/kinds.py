"""Every kind of edit that is not text, and the way between them and the search's edits."""

import json
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from pydantic import ValidationError

from optimizer.errors import suggestion
from optimizer.shaping import data, execution, structure
from optimizer.shaping.action import Action
from optimizer.shaping.disclosure import Disclose
from optimizer.shaping.limit import Limit
from optimizer.surface.edits import Edit, Place
from optimizer.validation import explain

# In the order in which they apply.
KINDS: dict[str, type[Action]] = {
    "server": structure.OtherServer,
    "hide": structure.Hide,
    "enum": structure.Enum,
    "default": structure.Default,
    "rename": structure.Rename,
    "split": structure.Split,
    "flag-error": execution.FlagError,
    "rewrite-error": execution.RewriteError,
    "error-hint": execution.ErrorHint,
    "empty": data.Empty,
    "hint": data.Hint,
    "drop-own": data.DropOwn,
    "fields": data.Fields,
    "units": data.Units,
    "disclose": Disclose,
    "format": data.Format,
    "limit": Limit,
    "send": data.Send,
}
ONE_A_TOOL = ("disclose", "format", "limit", "send", "split")

ToolAction = tuple[str, Action]


def read_action(written: Any) -> Action:
    """Raises a ValueError that names the fault and the fix."""
    if not isinstance(written, dict):
        raise ValueError('should be lines of "key: value", starting with a kind')
    fields = {str(key).lower(): value for key, value in written.items()}
    kind = str(fields.get("kind", "")).lower().replace("_", "-")
    if kind not in KINDS:
        problem = f'"{kind}" is no kind of edit' if kind else "it has no kind"
        raise ValueError(f"{problem}. {suggestion(kind, KINDS)}".rstrip("."))
    try:
        return KINDS[kind].model_validate(fields | {"kind": kind})
    except ValidationError as error:
        raise ValueError(explain(error, KINDS[kind]).rstrip(".")) from None


def as_edit(action: Action, tool: str, origin: str) -> Edit:
    place = Place(f"tool:{tool}", ("tools", tool))
    written = action.model_dump_json(exclude_defaults=True)
    return Edit(action.describe(), (place,), origin, action.channel, action=written)


@lru_cache(maxsize=1024)
def action_of(edit: Edit) -> Action:
    return read_action(json.loads(edit.action))


def actions_of(edits: Iterable[Edit]) -> list[ToolAction]:
    chosen = sorted((edit for edit in edits if edit.action), key=lambda edit: edit.id)
    return [(str(edit.places[0].tool), action_of(edit)) for edit in chosen]
