"""Loads the cases and drafts of an eval. A record that cannot be scored is an error."""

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
from optimizer.evals.column_names import case_keys, folded
from optimizer.evals.gold_sql import gold_answer
from optimizer.evals.readers.base import CaseFile, Record, Records
from optimizer.evals.readers.csv_tsv import LOCAL_DATE
from optimizer.evals.readers.registry import READERS, RECORD_READERS
from optimizer.files import MAX_DEPTH, TOO_DEEP, deeper_than, digest, read_text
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
    """Keys that no scorer reads, each with the number of cases that have it."""


def drafts_path(cases: Path) -> Path:
    return cases.with_name(f"{cases.stem}.drafts.jsonl")


def read_eval_files(
    settings: EvalConfig, judged: bool = False, may_be_empty: bool = False
) -> Reading:
    """Reads the cases and their drafts. `judged` allows a case that is only a question."""
    reading, places = Reading(), dict[str, str]()
    drafts = EvalConfig(cases=drafts_path(settings.cases))
    for source in [settings, drafts] if drafts.cases.exists() else [settings]:
        file, faults = CaseFile(source, RECORD_READERS), []
        for place, record in _records(file):
            try:
                fields, rest, accepted = _split(record, file)
                case = _case(fields, rest, source, judged, places)
            except ValidationError as error:
                faults.append((place, explain(error, Case)))
            except ValueError as error:
                faults.append((place, re.sub(r"(?<![.?])\Z", ".", str(error))))
            else:
                places[case.id] = f"{place} of {file.path.name}"
                (reading.cases if accepted else reading.waiting).append(case)
                reading.unused.update(() if case.scorer else rest.keys())
        if faults:
            (place, problem), *others = faults
            more = f" More errors in: {some([other for other, _ in others])}." if others else ""
            raise file.error(problem + more, place)
    if not (reading.cases or may_be_empty):
        fix = f"Add lines such as {_FORM}, or have some written: `stripback cases draft`."
        waiting = f"Accept some of the {len(reading.waiting)} drafts: `stripback cases accept`."
        raise InputError(f"{settings.cases}: no cases. {waiting if reading.waiting else fix}")
    return reading


def is_prose(case: Case) -> bool:
    matched = isinstance(case.answer, str) and not (case.judge or case.scorer)
    return matched and len(case.answer.split()) > _PROSE_WORDS


def is_odd_date(case: Case) -> bool:
    """Whether the answer is a date in a local format, or a spreadsheet's count of days."""
    asks_when = re.search(r"(?i)^when\b|\b(?:what|which) da(?:te|y)\b", case.question)
    is_day_count = asks_when and re.fullmatch(r"[2-5]\d{4}", str(case.answer))
    return bool(is_day_count or re.fullmatch(LOCAL_DATE, str(case.answer)))


def check_expected_tools(cases: Iterable[Case], tools: Mapping[str, Tool], path: Path) -> None:
    for case in cases:
        calls = [option for call in case.calls or () for option in call.options]
        calls += [*(case.forbidden or ()), *(case.results or ())]
        for name in (*(call.tool for call in calls), *(case.offered or ())):
            if name not in tools:
                problem = f'no server has the tool "{name}". {suggestion(name, tools)}'
                raise InputError(f'{path}, case "{case.id}": {problem}')


def _records(file: CaseFile) -> Records:
    if unknown := sorted(file.settings.columns.keys() - case_keys()):
        hint = suggestion(unknown[0], case_keys())
        raise InputError(f'eval.columns: a case has no "{unknown[0]}". {hint}')
    if (reader := READERS.get(file.path.suffix.lower())) is None:
        raise file.error(f"cannot read this kind of file. Use {', '.join(READERS)}.")
    return reader(read_text(file.path, "the file of cases"), file)


def _split(record: Any, file: CaseFile) -> tuple[Record, Record, bool]:
    """Returns a record's case fields, its other keys, and whether it is accepted."""
    if not isinstance(record, dict):
        raise ValueError(f"a case is an object. Write {_FORM}")
    if deeper_than(record, MAX_DEPTH):
        raise ValueError(TOO_DEEP)
    if reader := file.reader_for(record):
        record = reader.convert(record)
    fields, rest = file.columns.split(record)
    if fields.get("scorer") or file.settings.scorer:  # It may look for the user's own names.
        rest = {name: v for name, v in record.items() if name.strip().lower() not in case_keys()}
    if (accepted := str(fields.pop("accepted", True)).lower()) not in ("true", "false"):
        raise ValueError("accepted: should be true or false. Correct it")
    return fields, rest, accepted == "true"


def _case(
    fields: Record, rest: Record, settings: EvalConfig, judged: bool, places: Mapping[str, str]
) -> Case:
    """Builds the case. `places` has each id that is taken, with where it was read."""
    fields = _expand_short_forms(fields)
    if "question" not in fields:
        known = f', or say in [eval] which of {some([*rest])} it is: columns = {{ question = "…" }}'
        raise ValueError(f"question: missing. Add it{known if rest else ''}")
    if "id" not in fields:
        fields["id"] = _id_for(fields["question"], places)
    if fields.get("gold_sql") and fields.get("answer") is None:
        names = (value for key, value in rest.items() if folded(key) in ("db", "database"))
        sql = str(fields["gold_sql"])
        fields["answer"] = gold_answer(sql, settings.database, next(names, None))
    fields["scorer"] = fields.get("scorer") or settings.scorer
    if settings.rubric and fields.get("answer") is not None:
        fields["judge"] = fields.get("judge") or settings.rubric
    # After `eval.columns` has remapped a key, another column may still have that key's name.
    extra = {key: value for key, value in rest.items() if key not in Case.model_fields}
    case = Case.model_validate(extra | fields)
    if case.is_unlabelled and not judged:
        unread = f" Not read: {some([*rest])}; eval.columns maps such names." if rest else ""
        raise ValueError(
            'nothing to score. Add "answer" or "calls", or add a [judge] to compare with the '
            f"original's answer.{unread}"
        )
    if case.id in places:
        raise ValueError(f'the id "{case.id}" is also on {places[case.id]}. Change one')
    return case


def _expand_short_forms(written: Record) -> Record:
    """Returns the fields with the short forms of tables and other tools written out."""
    fields = dict(written)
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
    """Returns an id made from the question, so that it survives adding or removing cases."""
    stem = "-".join([*re.findall(r"\w{1,12}", str(question).casefold())[:3], digest(question)[:4]])
    names = (f"{stem}-{number}" if number > 1 else stem for number in count(1))
    return next(name for name in names if name not in taken)
