"""Progressive disclosure: an overview of a large nested result first, and details on request."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from optimizer.shaping import json_data
from optimizer.shaping.action import Exchange, Text, ToolView, UntypedList, split_commas
from optimizer.shaping.error_text import not_allowed
from optimizer.shaping.result_edits import DataEdit
from optimizer.shaping.size_limit import whole_number

Direction = Literal["breadth", "depth", "purpose"]
Directions = Annotated[tuple[Direction, ...], BeforeValidator(split_commas)]


class Disclose(DataEdit):
    """Each direction adds a parameter: `branch` (for breadth), `depth` or `purpose`."""

    directions: Directions = Field(default=("breadth", "depth"), min_length=1)
    depth: int = Field(default=1, gt=0)
    """The levels of objects in an overview."""
    label: Text = "name"
    """The field that names an item of a list."""
    purposes: dict[str, UntypedList] = Field(default={})
    """The fields that each purpose needs."""
    over: int = Field(default=500, ge=0)
    """A result of up to this many tokens is sent whole."""

    def describe(self) -> str:
        return f"Give an overview {self.depth} deep, and more by {' or '.join(self._directions)}."

    def calls_again(self) -> bool:
        return True

    def misfit(self, view: ToolView) -> str | None:
        if self._directions == ["purpose"] and not self.purposes:
            return 'directions has "purpose", but purposes is empty. List the fields of each.'
        return super().misfit(view)

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        if "breadth" in self.directions:
            view.add_parameter("branch", {"type": "string"})
        if "depth" in self.directions:
            view.add_parameter("depth", {"type": "integer"})
        if self.purposes:
            view.add_parameter("purpose", {"type": "string", "enum": list(self.purposes)})
        return super().edit_tool(view)

    async def edit_result(self, exchange: Exchange) -> None:
        if (data := exchange.data) is None:
            return
        branch, purpose = (str(exchange.added_argument(n) or "") for n in ("branch", "purpose"))
        try:
            data = self._follow(data, branch)
            if purpose and purpose not in self.purposes:
                raise LookupError(not_allowed("purpose", purpose, list(self.purposes)))
        except LookupError as error:
            exchange.is_error = True
            exchange.set_text(f"{error}.")
            return
        data = self._for_purpose(data, self.purposes[purpose]) if purpose else data
        asked = whole_number(exchange.added_argument("depth"))
        # With no other direction, the agent could never reach what an overview leaves out.
        is_final = purpose and self._directions == ["purpose"]
        whole = is_final or (not asked and json_data.size(data) <= self.over)
        shown = data if whole else _overview(data, asked or self.depth)
        exchange.set_data(shown)
        if shown != data:
            added = exchange.view.added
            ways = {
                "branch": f'{added.get("branch")}="{branch}{"/" * bool(branch)}NAME"',
                "depth": f"{added.get('depth')}={(asked or self.depth) + 1}",
                "purpose": f"a {added.get('purpose')}",
            }
            more = " or ".join(way for name, way in ways.items() if name in added)
            exchange.notes.append(f"This is an overview. For more, call again with {more}.")

    @property
    def _directions(self) -> list[str]:
        return list(dict.fromkeys([*self.directions, *(["purpose"] if self.purposes else [])]))

    def _follow(self, data: Any, branch: str) -> Any:
        """Returns the data at a path. A name may contain slashes, so the longest match wins."""
        while branch:
            children = self._children(data)
            matching = [name for name in children if f"{branch}/".startswith(f"{name}/")]
            if not matching and branch.startswith("/"):
                branch = branch[1:]
                continue
            if not matching:
                raise LookupError(not_allowed("branch", branch.partition("/")[0], list(children)))
            name = max(matching, key=len)
            data, branch = children[name], branch[len(name) + 1 :]
        return data if isinstance(data, list | dict) else [data]

    def _children(self, data: Any) -> dict[str, Any]:
        """Returns children by key, label or index. An object's include the items of its lists."""
        if isinstance(data, dict):
            lists = [inner for inner in data.values() if isinstance(inner, list)]
            return {k: v for inner in lists for k, v in self._labelled(inner).items()} | data
        items = data if isinstance(data, list) else []
        labelled = self._labelled(items)
        return labelled | {str(n): x for n, x in enumerate(items) if str(n) not in labelled}

    def _labelled(self, items: list[Any]) -> dict[str, Any]:
        return {str(x[self.label]): x for x in items if isinstance(x, dict) and self.label in x}

    def _for_purpose(self, data: Any, fields: tuple[str, ...]) -> Any:
        if isinstance(data, list):
            return [self._for_purpose(item, fields) for item in data]
        if not isinstance(data, dict):
            return data
        return {
            key: self._for_purpose(inner, fields)
            for key, inner in data.items()
            if key in (*fields, self.label) or next(json_data.objects(inner), None) is not None
        }


def _overview(data: Any, depth: int, top: bool = True) -> Any:
    if isinstance(data, list) and (depth > 0 or not data):
        return [_overview(item, depth, top=False) for item in data]
    if isinstance(data, dict) and (depth > 0 or not data):
        # An envelope around a list does not count as a level.
        below = depth - (not top or not any(isinstance(x, list) for x in data.values()))
        return {key: _overview(inner, below, top=False) for key, inner in data.items()}
    if isinstance(data, list | dict):
        return f"… {len(data)} {'items' if isinstance(data, list) else 'fields'}"
    return data
