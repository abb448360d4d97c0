"""The readers of case files. A new format is one file and one entry here."""

from collections.abc import Callable

from optimizer.evals.readers import bfcl, csv_tsv, json_yaml, openai_evals, promptfoo, xml
from optimizer.evals.readers.base import CaseFile, RecordReader, Records

READERS: dict[str, Callable[[str, CaseFile], Records]] = {
    ".jsonl": json_yaml.read_json,
    ".ndjson": json_yaml.read_json,
    ".json": json_yaml.read_json,
    ".yaml": json_yaml.read_yaml,
    ".yml": json_yaml.read_yaml,
    ".csv": csv_tsv.read_table,
    ".tsv": csv_tsv.read_table,
    ".xml": xml.read_xml,
}
"""By suffix. Each parses a file's text into records."""

RECORD_READERS: list[type[RecordReader]] = [
    bfcl.BfclReader,
    promptfoo.PromptfooReader,
    openai_evals.OpenAIEvalsReader,
]
"""By content, in a file of any suffix. The first that matches a record converts it."""
