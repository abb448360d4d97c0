"""Reads the Berkeley Function Calling Leaderboard: cases with functions, and an answer key."""

from functools import cached_property
from pathlib import Path
from typing import Any

from optimizer.evals.cases import ANY, OPTIONAL
from optimizer.evals.readers.base import CaseFile, Record, RecordReader
from optimizer.files import read_json_entries
from optimizer.servers.bfcl_functions import Functions, is_entry


class BfclReader(RecordReader):
    def __init__(self, file: CaseFile) -> None:
        super().__init__(file)
        self._functions, path = Functions(), file.path
        beside = path.with_stem(f"{path.stem}_answers"), path.parent / "possible_answer" / path.name
        self._key_path = file.settings.answers or next(filter(Path.exists, beside), None)

    def matches(self, record: Record) -> bool:
        return is_entry(record) or record.keys() == {"id", "ground_truth"}

    def convert(self, entry: Record) -> Record:
        if not is_entry(entry):
            fix = "Name it in eval.answers, and its cases in eval.cases."
            raise self.file.error(f"this is an answer key, with no questions. {fix}")
        names, name = self._functions.add(entry["function"]), str(entry.get("id"))
        match entry["question"]:
            case [[*earlier, {"role": "user", "content": question}]]:
                record = {"id": name, "question": question, "messages": earlier or None}
            case str(question):
                record = {"id": name, "question": question}
            case _:
                raise ValueError("it has several turns, which cannot be scored. Leave it out")
        calls = []
        for call in self._ground_truth(name, entry):
            if not (isinstance(call, dict) and len(call) == 1 and next(iter(call)) in names):
                raise ValueError("its answer is not a call of one of its functions. Correct it")
            [(function, arguments)] = call.items()
            calls.append({"tool": names[function], "arguments": _as_choices(arguments)})
        return record | {"calls": calls, "offered": [*names.values()]}

    def _ground_truth(self, name: str, entry: Record) -> Any:
        if "irrelevance" in name:
            return []
        truth = entry.get("ground_truth") or self._answer_key.get(name)
        if not (truth and isinstance(truth, list)):
            raise ValueError(f'{self._key_path} has no answer for "{name}". Add it')
        return truth

    @cached_property
    def _answer_key(self) -> dict[str, Any]:
        if self._key_path is None:
            raise self.file.error("its answer key is not beside it. Name it in eval.answers.")
        entries = (entry for _, entry in read_json_entries(self._key_path, "the answer key"))
        return {str(e.get("id")): e.get("ground_truth") for e in entries if isinstance(e, dict)}


def _as_choices(value: Any) -> Any:
    """Turns each list of accepted values into `$any`. A "" among them makes it optional."""
    if isinstance(value, list):
        return [*map(_as_choices, value)]
    if not isinstance(value, dict):
        return value
    listed = {key: one if isinstance(one, list) else [one] for key, one in value.items()}
    return {
        key: {ANY: [*map(_as_choices, values)]} | ({OPTIONAL: True} if "" in values else {})
        for key, values in listed.items()
    }
