"""Loading the user's own Python."""

import pytest

from optimizer import usercode


def test_code_that_was_edited_is_never_taken_for_what_was_loaded_before(tmp_path):
    file = tmp_path / "edited_tools.py"
    file.write_text("N = 1")
    by_file, _ = (usercode.load(name, tmp_path) for name in ("edited_tools.py:N", "edited_tools:N"))
    file.write_text("N = 2")
    value, code = usercode.load("edited_tools.py:N", tmp_path)
    assert value == 2 and code != by_file[1]
    with pytest.raises(ImportError, match="has changed since it was imported"):
        usercode.load("edited_tools:N", tmp_path)


def test_a_module_is_not_taken_for_another_of_its_name(tmp_path):
    (tmp_path / "json.py").write_text("loads = 1")
    with pytest.raises(ImportError, match=r'another module is named json\. Write "json\.py:'):
        usercode.load("json:loads", tmp_path)
