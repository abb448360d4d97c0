"""Edits of the result of a successful call."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, Field

from optimizer.shaping import json_data, result_formats
from optimizer.shaping.action import Action, Exchange, Text, ToolView, Untyped, UntypedList
from optimizer.shaping.json_data import Data, as_text, at, items_path, objects, records, replaced
from optimizer.surface.edits import Channel

_EPOCHS = {"epoch": 1, "epoch_ms": 1000}


class DataEdit(Action):
    channel: ClassVar[Channel] = "data"

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        view.tool.pop("outputSchema", None)  # The edited result would not validate against it.
        return [view]


class DropOwn(DataEdit):
    where: dict[str, UntypedList] = Field(min_length=1)
    """A record is the caller's own when each of these fields has one of these values."""

    def describe(self) -> str:
        tests = (f"{name} is {' or '.join(values)}" for name, values in self.where.items())
        return f"Drop the caller's own events, where {' and '.join(tests)}."

    async def edit_result(self, exchange: Exchange) -> None:
        listed = records(exchange.data)
        others = [record for record in listed if not self._is_own(record)]
        if exchange.data and len(others) < len(listed):
            exchange.set_data(replaced(exchange.data, items_path(exchange.data), others))
            exchange.notes.append(f"{len(listed) - len(others)} events of your own are left out.")

    def _is_own(self, record: dict[str, Any]) -> bool:
        return all(k in record and as_text(record[k]) in values for k, values in self.where.items())


class Fields(DataEdit):
    keep: UntypedList

    def describe(self) -> str:
        return f"Keep only {', '.join(self.keep)}."

    async def edit_result(self, exchange: Exchange) -> None:
        if exchange.data:
            exchange.set_data(_with_only(exchange.data, self.keep))


def _with_only(data: Data, keep: Collection[str]) -> Any:
    """Picks fields. An envelope keeps its totals, and a record with none of them stays whole."""

    def pick(value: Any, names: Collection[str]) -> Any:
        if isinstance(value, list):
            return [pick(item, names) for item in value]
        if not isinstance(value, dict):
            return value
        picked = {}
        for key, inner in value.items():
            deeper = [name.removeprefix(f"{key}.") for name in names if name.startswith(f"{key}.")]
            if key in names or deeper:
                picked[key] = inner if key in names else pick(inner, deeper)
        return picked or value

    def matches(level: Any) -> int:
        items = level if isinstance(level, list) else [level]
        return len(heads & {key for item in items if isinstance(item, dict) for key in item})

    inner, heads = items_path(data), {name.partition(".")[0] for name in keep}
    levels = [inner[:length] for length in range(len(inner), -1, -1)]
    path = max(levels, key=lambda level: matches(at(data, level)))
    return replaced(data, path, pick(at(data, path), keep))


class Units(DataEdit):
    fields: dict[str, Text] = Field(min_length=1)
    """A unit is appended to its field's name. `epoch` and `epoch_ms` turn a number into a date."""

    def describe(self) -> str:
        return f"State units: {', '.join(f'{k} in {v}' for k, v in self.fields.items())}."

    async def edit_result(self, exchange: Exchange) -> None:
        if exchange.data:
            exchange.set_data(self._with_units(exchange.data))

    def _with_units(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._with_units, value))
        if not isinstance(value, dict):
            return value
        made = {}
        for key, inner in value.items():
            unit = self.fields.get(key)
            if unit in _EPOCHS:
                made[key] = _date(inner, _EPOCHS[unit])
            else:
                named = unit and f"{key}_{unit}" not in value
                made[f"{key}_{unit}" if named else key] = self._with_units(inner)
        return made


def _date(number: Any, per_second: int) -> Any:
    if isinstance(number, bool) or not isinstance(number, int | float):
        return number
    try:
        return datetime.fromtimestamp(number / per_second, UTC).isoformat().replace("+00:00", "Z")
    except (OverflowError, ValueError, OSError):
        return number


class Empty(DataEdit):
    filters: UntypedList | None = None
    """Parameters that narrow the result. The tool is called again without them, to count."""
    say: Text | None = None

    def describe(self) -> str:
        return f"Explain an empty result{f': {self.say}' if self.say else '.'}"

    def parameters(self) -> list[str]:
        return list(self.filters or ())

    def calls_again(self) -> bool:
        return bool(self.filters)

    async def edit_result(self, exchange: Exchange) -> None:
        has_media = len(exchange.output.texts) < len(exchange.output.blocks)
        if not has_media and _has_nothing(exchange.text, exchange.data):
            note = await self._without_filters(exchange) or "The call succeeded, and found nothing."
            exchange.notes.append(f"{note} {self.say or ''}".strip())

    async def _without_filters(self, exchange: Exchange) -> str | None:
        """Calls again without the filters, and returns a sentence on what comes back."""
        if not (used := [name for name in self.filters or () if name in exchange.arguments]):
            return None
        wider = await exchange.call({k: v for k, v in exchange.arguments.items() if k not in used})
        names = " and ".join(map(exchange.view.shown_name, used))
        if not wider.is_error and _has_nothing(wider.shown, wider.text_data):
            return f"The call succeeded. There is nothing, even without {names}."
        if not wider.is_error and (data := wider.text_data):
            count = len(at(data, items_path(data)))
            return f"The call succeeded. Nothing matches {names}; without that, {count} come back."
        return None


def is_empty(text: str, data: Data | None) -> bool:
    """Returns whether a result is blank, or holds only nulls and empty containers."""
    if isinstance(data, dict):
        filled = (x for x in data.values() if x is not None)
        return all(isinstance(x, list | dict) and is_empty("", x) for x in filled)
    return text.strip() in ("", "null", "None") if data is None else not data


def _has_nothing(text: str, data: Data | None) -> bool:
    """Like `is_empty`, but also true for an empty list beside a count or a null cursor."""
    if isinstance(data, dict) and [] in data.values():
        return not any(inner for inner in data.values() if isinstance(inner, list | dict | str))
    return is_empty(text, data)


class Condition(BaseModel, extra="forbid", frozen=True):
    """Every key that is given must hold. `more_than` counts records."""

    contains: Text | None = None
    fields: dict[str, Untyped] = {}
    arguments: dict[str, Untyped] = {}
    more_than: int | None = None


class Hint(DataEdit):
    say: Text
    when: Condition = Condition()

    def describe(self) -> str:
        when = self.when.model_dump(exclude_defaults=True)
        return f"Add to results{f' where {json_data.compact(when)}' if when else ''}: {self.say}"

    def parameters(self) -> list[str]:
        return list(self.when.arguments)

    async def edit_result(self, exchange: Exchange) -> None:
        def has(found: dict[str, Any], wanted: dict[str, str]) -> bool:
            return all(k in found and as_text(found[k]) == v for k, v in wanted.items())

        when = self.when
        if (
            (when.contains or "").casefold() in exchange.output.shown.casefold()
            and has(exchange.arguments, when.arguments)
            and (not when.fields or any(has(one, when.fields) for one in objects(exchange.data)))
            and (when.more_than is None or len(records(exchange.data)) > when.more_than)
        ):
            exchange.notes.append(self.say)


class Format(DataEdit):
    format: result_formats.Format

    def describe(self) -> str:
        return f"Render results as {self.format}."

    async def edit_result(self, exchange: Exchange) -> None:
        if exchange.data:
            exchange.format = self.format


class Send(DataEdit):
    only: Literal["text", "structured"]

    def describe(self) -> str:
        return f"Send only {'the text' if self.only == 'text' else 'structuredContent'}."

    def edit_tool(self, view: ToolView) -> list[ToolView]:
        return [view] if self.only == "structured" else super().edit_tool(view)

    async def edit_result(self, exchange: Exchange) -> None:
        exchange.as_structured = self.only == "structured"
