"""The function-calling leaderboard: cases that bring their functions, and a separate answer key."""

from pathlib import Path
from typing import Any

from optimizer.errors import InputError
from optimizer.evals.cases import ANY, OPTIONAL
from optimizer.files import json_values, read_text
from optimizer.servers.bfcl_functions import Functions


def is_answer(record: dict[str, Any]) -> bool:
    return record.keys() == {"id", "ground_truth"}


class Leaderboard:
    def __init__(self, path: Path, answers: Path | None) -> None:
        self._path, self._functions = path, Functions()
        beside = path.with_stem(f"{path.stem}_answers"), path.parent / "possible_answer" / path.name
        self._answers = answers or next(filter(Path.exists, beside), None)
        self._key: dict[str, Any] | None = None

    def as_record(self, entry: dict[str, Any]) -> dict[str, Any]:
        """Raises ValueError."""
        names, name = self._functions.add(entry["function"]), str(entry.get("id"))
        match entry["question"]:
            case [[*earlier, {"role": "user", "content": question}]]:
                record = {"id": name, "question": question, "messages": earlier or None}
            case str(question):
                record = {"id": name, "question": question}
            case _:
                raise ValueError("it has several turns, which cannot be scored. Leave it out")
        calls = []
        for call in self._truth(name, entry):
            if not (isinstance(call, dict) and len(call) == 1 and next(iter(call)) in names):
                raise ValueError("its answer is no call of one of its functions. Correct it")
            [(function, arguments)] = call.items()
            calls.append({"tool": names[function], "arguments": _accepted(arguments)})
        return record | {"calls": calls, "offered": [*names.values()]}

    def _truth(self, name: str, entry: dict[str, Any]) -> Any:
        if "irrelevance" in name:
            return []
        truth = entry.get("ground_truth") or self._read_key().get(name)
        if not (truth and isinstance(truth, list)):
            raise ValueError(f'{self._answers} has no answer for "{name}". Add it')
        return truth

    def _read_key(self) -> dict[str, Any]:
        if self._answers is None:
            raise InputError(
                f"{self._path}: its answer key is not beside it. Name it in eval.answers."
            )
        if self._key is None:
            values = json_values(read_text(self._answers, "the answer key"), self._answers)
            entries = (
                one
                for _, value in values
                for one in (value if isinstance(value, list) else [value])
            )
            self._key = {
                str(e.get("id")): e.get("ground_truth") for e in entries if isinstance(e, dict)
            }
        return self._key


def _accepted(value: Any) -> Any:
    """Each key lists its accepted values, among which "" means that it may be left out."""
    if isinstance(value, list):
        return [*map(_accepted, value)]
    if not isinstance(value, dict):
        return value
    listed = {key: one if isinstance(one, list) else [one] for key, one in value.items()}
    return {
        key: {ANY: [*map(_accepted, values)]} | ({OPTIONAL: True} if "" in values else {})
        for key, values in listed.items()
    }
