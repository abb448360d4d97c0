"""Edits of what a successful call returns."""

from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any, ClassVar, Literal

from pydantic import BaseModel, ConfigDict, Field

from optimizer.shaping import json_data, result_formats
from optimizer.shaping.action import Action, Exchange, Text, View, Words, Written
from optimizer.surface.edits import Channel

_EPOCHS = {"epoch": 1, "epoch_ms": 1000}


class DataEdit(Action):
    channel: ClassVar[Channel] = "data"

    def present(self, view: View) -> list[View]:
        view.tool.pop("outputSchema", None)  # The result will no longer be what that promises.
        return [view]


class DropOwn(DataEdit):
    where: dict[str, Words] = Field(min_length=1)
    """A record is the caller's own when each of these fields has one of these values."""

    def describe(self) -> str:
        marks = (f"{name} is {' or '.join(said)}" for name, said in self.where.items())
        return f"Drop the caller's own events, where {' and '.join(marks)}."

    async def shape(self, exchange: Exchange) -> None:
        listed = json_data.records(exchange.data)
        others = [record for record in listed if not self._is_own(record)]
        if exchange.data and len(others) < len(listed):
            exchange.change(
                json_data.replaced(exchange.data, json_data.bulk(exchange.data), others)
            )
            exchange.notes.append(f"{len(listed) - len(others)} events of your own are left out.")

    def _is_own(self, record: dict[str, Any]) -> bool:
        return all(
            name in record and any(json_data.same(record[name], one) for one in said)
            for name, said in self.where.items()
        )


class Fields(DataEdit):
    keep: Words

    def describe(self) -> str:
        return f"Keep only {', '.join(self.keep)}."

    async def shape(self, exchange: Exchange) -> None:
        if exchange.data:
            exchange.change(with_only(exchange.data, self.keep))


def with_only(data: json_data.Data, keep: Collection[str]) -> json_data.Data:
    """An envelope keeps its totals and cursors. Records that have none of the fields stay whole."""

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
        records = level if isinstance(level, list) else [level]
        return len(
            heads & {key for record in records if isinstance(record, dict) for key in record}
        )

    bulk, heads = json_data.bulk(data), {name.partition(".")[0] for name in keep}
    levels = [bulk[:length] for length in range(len(bulk), -1, -1)]
    path = max(levels, key=lambda level: matches(json_data.at(data, level)))
    result: json_data.Data = json_data.replaced(data, path, pick(json_data.at(data, path), keep))
    return result


class Units(DataEdit):
    fields: dict[str, Text] = Field(min_length=1)
    """A unit joins its field's name. `epoch` and `epoch_ms` turn a number into a date."""

    def describe(self) -> str:
        return f"State units: {', '.join(f'{k} in {v}' for k, v in self.fields.items())}."

    async def shape(self, exchange: Exchange) -> None:
        if exchange.data:
            exchange.change(self._explicit(exchange.data))

    def _explicit(self, value: Any) -> Any:
        if isinstance(value, list):
            return list(map(self._explicit, value))
        if not isinstance(value, dict):
            return value
        made = {}
        for key, inner in value.items():
            unit = self.fields.get(key)
            if unit in _EPOCHS:
                made[key] = _date(inner, _EPOCHS[unit])
            else:
                named = unit and f"{key}_{unit}" not in value
                made[f"{key}_{unit}" if named else key] = self._explicit(inner)
        return made


def _date(number: Any, a_second: int) -> Any:
    if isinstance(number, bool) or not isinstance(number, int | float):
        return number
    try:
        return datetime.fromtimestamp(number / a_second, UTC).isoformat().replace("+00:00", "Z")
    except (OverflowError, ValueError, OSError):
        return number


class Empty(DataEdit):
    filters: Words | None = None
    """Parameters that narrow the result. The tool is called again without them, to count."""
    say: Text | None = None

    def describe(self) -> str:
        return f"Explain an empty result{f': {self.say}' if self.say else '.'}"

    def parameters(self) -> list[str]:
        return list(self.filters or ())

    def calls_again(self) -> bool:
        return bool(self.filters)

    async def shape(self, exchange: Exchange) -> None:
        if len(exchange.output.texts) < len(exchange.output.blocks) or not _has_nothing(
            exchange.text, exchange.data
        ):
            return
        said = "The call succeeded, and found nothing."
        if used := [name for name in self.filters or () if name in exchange.arguments]:
            wider = await exchange.call(
                {k: v for k, v in exchange.arguments.items() if k not in used}
            )
            names = " and ".join(map(exchange.view.shown_name, used))
            if not wider.is_error and _has_nothing(wider.shown, wider.text_data):
                said = f"The call succeeded. There is nothing, even without {names}."
            elif not wider.is_error and (data := wider.text_data):
                count = len(json_data.at(data, json_data.bulk(data)))
                said = (
                    f"The call succeeded. Nothing matches {names}; without that, {count} come back."
                )
        exchange.notes.append(f"{said} {self.say or ''}".strip())


def is_empty(text: str, data: json_data.Data | None) -> bool:
    """Nothing, or only containers of nothing, with no word on why."""
    if isinstance(data, dict):
        return all(
            x is None or (isinstance(x, list | dict) and is_empty("", x)) for x in data.values()
        )
    return text.strip() in ("", "null", "None") if data is None else not data


def _has_nothing(text: str, data: json_data.Data | None) -> bool:
    """Also an empty list beside its count or its cursor."""
    if isinstance(data, dict) and [] in data.values():
        return not any(inner for inner in data.values() if isinstance(inner, list | dict | str))
    return is_empty(text, data)


class Condition(BaseModel):
    """All that is given must hold."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    contains: Text | None = None
    fields: dict[str, Written] = {}
    arguments: dict[str, Written] = {}
    more_than: int | None = None
    """Records."""


class Hint(DataEdit):
    say: Text
    when: Condition = Condition()

    def describe(self) -> str:
        when = self.when.model_dump(exclude_defaults=True)
        return f"Add to results{f' where {json_data.compact(when)}' if when else ''}: {self.say}"

    def parameters(self) -> list[str]:
        return list(self.when.arguments)

    async def shape(self, exchange: Exchange) -> None:
        def has(found: dict[str, Any], wanted: dict[str, str]) -> bool:
            return all(k in found and json_data.same(found[k], v) for k, v in wanted.items())

        when = self.when
        if (
            (when.contains or "").casefold() in exchange.output.shown.casefold()
            and has(exchange.arguments, when.arguments)
            and (
                not when.fields
                or any(has(o, when.fields) for o in json_data.objects(exchange.data))
            )
            and (when.more_than is None or len(json_data.records(exchange.data)) > when.more_than)
        ):
            exchange.notes.append(self.say)


class Format(DataEdit):
    format: result_formats.Format

    def describe(self) -> str:
        return f"Render results as {self.format}."

    async def shape(self, exchange: Exchange) -> None:
        if exchange.data:
            exchange.format = self.format


class Send(DataEdit):
    only: Literal["text", "structured"]

    def describe(self) -> str:
        return f"Send only {'the text' if self.only == 'text' else 'structuredContent'}."

    def present(self, view: View) -> list[View]:
        return [view] if self.only == "structured" else super().present(view)

    async def shape(self, exchange: Exchange) -> None:
        exchange.as_structured = self.only == "structured"
