"""The two kinds of reader: one parses a file, the other converts another tool's records."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from optimizer.config import EvalConfig
from optimizer.errors import InputError
from optimizer.evals.column_names import Columns

Record = dict[str, Any]
Records = Iterator[tuple[str, Any]]
"""What a file reader yields: each record after its place in the file, such as "line 3"."""


class CaseFile:
    def __init__(self, settings: EvalConfig, readers: Iterable[type["RecordReader"]]) -> None:
        self.settings = settings
        self.path: Path = settings.cases
        self.columns = Columns(settings.columns)
        self._readers = [reader(self) for reader in readers]

    def reader_for(self, record: Record) -> "RecordReader | None":
        return next((reader for reader in self._readers if reader.matches(record)), None)

    def error(self, problem: str, place: str = "") -> InputError:
        return InputError(
            f"{self.path}, {place}: {problem}" if place else f"{self.path}: {problem}"
        )


class RecordReader(ABC):
    """Reads the records of one eval tool, which it recognizes by their content."""

    def __init__(self, file: CaseFile) -> None:
        self.file = file

    @abstractmethod
    def matches(self, record: Record) -> bool: ...

    @abstractmethod
    def convert(self, record: Record) -> Record:
        """Returns the record with the keys of a case. Raises ValueError."""
