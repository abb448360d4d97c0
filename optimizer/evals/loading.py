"""Reading a file of cases. What cannot be scored as it was meant is named, never dropped."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from optimizer.config import EvalConfig
from optimizer.errors import InputError, some, suggestion
from optimizer.evals.cases import Case
from optimizer.evals.column_names import KEYS, Columns, folded
from optimizer.evals.gold_sql import gold_answer
from optimizer.evals.readers import promptfoo
from optimizer.evals.readers.bfcl import Leaderboard, is_answer
from optimizer.evals.readers.csv_tsv import LOCAL_DATE
from optimizer.evals.readers.registry import READERS
from optimizer.files import MAX_DEPTH, deeper_than, digest, read_text
from optimizer.servers.bfcl_functions import is_entry
from optimizer.surface.surface import Tool
from optimizer.validation import explain

_FORM = '{"id": …, "question": …, "answer": …}'
_PROSE_WORDS = 12  # No reply repeats so long an answer word for word.


@dataclass
class Reading:
    cases: list[Case] = field(default_factory=list)
    waiting: list[Case] = field(default_factory=list)
    """Drafts that nobody has accepted."""
    unused: Counter[str] = field(default_factory=Counter)
    """Keys that only a scorer of the user's sees, with the number of cases that have them."""


def drafts_path(cases: Path) -> Path:
    return cases.with_name(f"{cases.stem}.drafts.jsonl")


def read_eval_files(
    settings: EvalConfig, judged: bool = False, may_be_empty: bool = False
) -> Reading:
    """The cases and their drafts. With a judge, a question alone can be scored."""
    reading, places = Reading(), dict[str, str]()
    _read(settings, judged, reading, places)
    if (drafts := drafts_path(settings.cases)).exists():
        _read(EvalConfig(cases=drafts), judged, reading, places)
    if not (reading.cases or may_be_empty):
        fix = f"Add lines such as {_FORM}, or have some written: `stripback cases draft`."
        waiting = f"Accept some of the {len(reading.waiting)} drafts: `stripback cases accept`."
        raise InputError(f"{settings.cases}: no cases. {waiting if reading.waiting else fix}")
    return reading


def is_prose(case: Case) -> bool:
    matched = isinstance(case.answer, str) and not (case.judge or case.scorer)
    return matched and len(case.answer.split()) > _PROSE_WORDS


def is_odd_date(case: Case) -> bool:
    """One in a local spelling, or a spreadsheet's count of days."""
    answer, asks_when = (
        str(case.answer),
        re.search(r"(?i)^when\b|\b(?:what|which) da(?:te|y)\b", case.question),
    )
    return bool(
        re.fullmatch(LOCAL_DATE, answer) or (asks_when and re.fullmatch(r"[2-5]\d{4}", answer))
    )


def check_expected_tools(cases: Iterable[Case], tools: Mapping[str, Tool], path: Path) -> None:
    for case in cases:
        calls = [option for call in case.calls or () for option in call.options]
        calls += [*(case.forbidden or ()), *(case.results or ())]
        for name in (*(call.tool for call in calls), *(case.offered or ())):
            if name not in tools:
                raise InputError(
                    f'{path}, case "{case.id}": no server has the tool "{name}". '
                    + suggestion(name, tools)
                )


def _read(settings: EvalConfig, judged: bool, reading: Reading, places: dict[str, str]) -> None:
    path, columns = settings.cases, Columns(settings.columns)
    if odd := settings.columns.keys() - KEYS:
        raise InputError(f'eval.columns: a case has no "{min(odd)}". {suggestion(min(odd), KEYS)}')
    if (reader := READERS.get(path.suffix.lower())) is None:
        raise InputError(f"{path}: cannot read this kind of file. Use {', '.join(READERS)}.")
    leaderboard, faults = Leaderboard(path, settings.answers), []
    records = reader(read_text(path, "the file of cases"), path, columns)
    for place, record in records:
        try:
            fields, rest = columns.sort(plain := _plain(record, settings, columns, leaderboard))
            if fields.get("scorer") or settings.scorer:  # It may look for the user's own names.
                rest = {name: v for name, v in plain.items() if name.strip().lower() not in KEYS}
            accepted = str(fields.pop("accepted", True)).lower()
            if accepted not in ("true", "false"):
                raise ValueError("accepted: should be true or false. Correct it")
            case = _case(fields, rest, settings, judged, places)
            if case.id in places:
                raise ValueError(f'the id "{case.id}" is also on {places[case.id]}. Change one')
        except ValidationError as error:
            faults.append((place, explain(error, Case)))
        except ValueError as error:
            faults.append((place, re.sub(r"(?<![.?])\Z", ".", str(error))))
        else:
            places[case.id] = f"{place} of {path.name}"
            (reading.cases if accepted == "true" else reading.waiting).append(case)
            reading.unused.update(() if case.scorer else rest.keys())
    if faults:
        others = [place for place, _ in faults[1:]]
        more = f" Also at fault: {some(others)}." if others else ""
        raise InputError(f"{path}, {faults[0][0]}: {faults[0][1]}{more}")


def _plain(
    record: Any, settings: EvalConfig, columns: Columns, leaderboard: Leaderboard
) -> dict[str, Any]:
    if not isinstance(record, dict):
        raise ValueError(f"a case is an object. Write {_FORM}")
    if deeper_than(record, MAX_DEPTH):
        raise ValueError(f"nested more than {MAX_DEPTH} levels deep. Flatten it")
    if is_answer(record):
        raise InputError(
            f"{settings.cases}: this is an answer key, with no questions. "
            "Name it in eval.answers, and its cases in eval.cases."
        )
    if is_entry(record):
        return leaderboard.as_record(record)
    if promptfoo.is_test(record):
        return promptfoo.as_record(record, columns, settings.ignore_assertions)
    if isinstance(record.get("ideal"), list):  # In OpenAI's evals, any of them will do.
        checks = [{"type": "icontains-any", "value": record["ideal"]}]
        return {key: value for key, value in record.items() if key != "ideal"} | {"checks": checks}
    return record


def _case(
    fields: dict[str, Any],
    rest: dict[str, Any],
    settings: EvalConfig,
    judged: bool,
    taken: Collection[str],
) -> Case:
    fields = _spelt_out(fields)
    if "question" not in fields:
        known = f', or say in [eval] which of {some([*rest])} it is: columns = {{ question = "…" }}'
        raise ValueError(f"question: missing. Add it{known if rest else ''}")
    if "id" not in fields:
        fields["id"] = _id_for(fields["question"], taken)
    if fields.get("gold_sql") and fields.get("answer") is None:
        name = next(
            (value for key, value in rest.items() if folded(key) in ("db", "database")), None
        )
        fields["answer"] = gold_answer(str(fields["gold_sql"]), settings.database, name)
    fields["scorer"] = fields.get("scorer") or settings.scorer
    if settings.rubric and fields.get("answer") is not None:
        fields["judge"] = fields.get("judge") or settings.rubric
    # A column that was mapped away may bear the name of a field.
    case = Case.model_validate(
        {k: v for k, v in rest.items() if k not in Case.model_fields} | fields
    )
    if case.is_unlabelled and not judged:
        unread = f" Not read: {some([*rest])}; eval.columns maps such names." if rest else ""
        raise ValueError(
            'nothing to score. Add "answer" or "calls", or add a [judge] to compare with the '
            f"original's answer.{unread}"
        )
    return case


def _spelt_out(fields: dict[str, Any]) -> dict[str, Any]:
    """The short forms that tables and other tools have for lists."""
    for key in ("calls", "forbidden", "offered"):
        if isinstance(names := fields.get(key), str):
            listed = re.findall(r"[^\s,;|]+", names)
            fields[key] = [] if [*map(str.lower, listed)] == ["none"] else listed or None
    if isinstance(context := fields.get("messages"), str):
        fields["messages"] = [{"role": "system", "content": context}]
    match fields.get("question") or fields.get("messages"):
        case [*earlier, {"role": "user", "content": question}]:
            fields |= {"question": question, "messages": earlier or None}
    match fields.get("calls"), fields.get("arguments"):
        case [str(tool)], {**arguments}:
            fields["calls"] = [{"tool": tool, "arguments": arguments}]
            del fields["arguments"]
        case [_, *_], given if given:
            raise ValueError("arguments belong to one expected tool, as a JSON object. Use calls")
    return fields


def _id_for(question: object, taken: Collection[str]) -> str:
    """It stays the same when other cases come and go."""
    stem = "-".join([*re.findall(r"\w{1,12}", str(question).casefold())[:3], digest(question)[:4]])
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)
