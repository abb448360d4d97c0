"""The kinds of file that hold cases. Each reader yields records, and knows nothing of cases."""

from collections.abc import Callable
from pathlib import Path

from optimizer.evals.column_names import Columns
from optimizer.evals.readers.csv_tsv import table_records
from optimizer.evals.readers.json_yaml import Records, json_records, yaml_records
from optimizer.evals.readers.xml import xml_records

READERS: dict[str, Callable[[str, Path, Columns], Records]] = {
    ".jsonl": json_records,
    ".ndjson": json_records,
    ".json": json_records,
    ".yaml": yaml_records,
    ".yml": yaml_records,
    ".csv": table_records,
    ".tsv": table_records,
    ".xml": xml_records,
}
