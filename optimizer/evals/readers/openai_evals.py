"""Reads OpenAI Evals records whose `ideal` is a list, of which any one answer passes."""

from optimizer.evals.readers.base import Record, RecordReader


class OpenAIEvalsReader(RecordReader):
    def matches(self, record: Record) -> bool:
        return isinstance(record.get("ideal"), list)

    def convert(self, record: Record) -> Record:
        checks = [{"type": "icontains-any", "value": record["ideal"]}]
        return {key: value for key, value in record.items() if key != "ideal"} | {"checks": checks}
