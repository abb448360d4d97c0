"""Each format is read back by other code, and has lost nothing."""

from hypothesis import given, settings

from optimizer.shaping.result_formats import render
from tests.support.formatted_data import DATA, read_back, typed


@settings(max_examples=200)
@given(value=DATA)
def test_no_format_loses_a_value(value):
    for name in ("json", "csv", "markdown", "yaml", "toon", "table"):
        assert typed(read_back(render(value, name), name)) == typed(value), name
