"""An idea's settings, as people write them."""

import re

import pytest

from optimizer.errors import InputError
from optimizer.ideas.idea import read_idea
from optimizer.ideas.settings import Span


def read(tmp_path, settings):
    path = tmp_path / "rows.md"
    path.write_text(f'---\ninstruction: {{n}} rows, as {{"a": 1}}\nsettings:\n  {settings}\n---\n')
    return read_idea(path, "rows")


@pytest.mark.parametrize(
    ("written", "setting"),
    [
        *((f"n: {span}", Span(10, 200)) for span in ["10..200", "10 to 200", "10-200", "200..10"]),
        *((f"n: {values}", ("10", "50")) for values in ["[10, 50]", "10, 50", "10; 50; 10"]),
        ("n:\n    - csv\n    - no", ("csv", "no")),
    ],
)
def test_reads_settings_as_people_write_them(tmp_path, written, setting):
    assert read(tmp_path, written).front_matter.settings == {"n": setting}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("m: 1..5", 'the instruction has no "{m}"'),
        ("n: 0.1..0.9", "takes no fractions"),
        ("n: []", "has no values"),
        ("n: {low: 1}", "has no values"),
    ],
)
def test_says_what_is_wrong_with_a_setting(tmp_path, written, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(tmp_path, written)
