"""Any text can be written as a string literal that reads back the same."""

import json
import shutil
import subprocess

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from optimizer.source.string_literals import quoted
from tests.support.patching import AWKWARD_TEXT

TEXTS = st.text(st.sampled_from("\"'`\\${}\n\r\t\0 a#:-é\u2028😀"), min_size=1)


@settings(max_examples=200)
@given(TEXTS)
def test_any_text_stays_text_in_python_and_json(text):
    assert all(eval(quoted(text, quote)) == text for quote in ("'", '"', "'''", '"""'))
    assert json.loads(quoted(text)) == yaml.safe_load(quoted(text)) == text


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_any_text_stays_text_in_javascript():
    texts = [AWKWARD_TEXT, "\\${a}", "\\`", "a\r\n\0\u2028😀", "$\\{", "</script>"]
    literals = ", ".join(quoted(text, quote) for text in texts for quote in "'\"`")
    said = subprocess.check_output(["node", "-p", f"JSON.stringify([{literals}])"])
    assert json.loads(said) == [text for text in texts for _ in range(3)]
