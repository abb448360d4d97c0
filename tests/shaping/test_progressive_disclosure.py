"""An overview leads to every part of a result."""

import json

from tests.support.shaping import ROWS, edited_texts


def test_any_branch_can_be_reached():
    disclose = {"kind": "disclose", "label": "id"}
    assert json.loads(edited_texts(disclose, json.dumps(ROWS), branch="2")[0]) == ROWS[1]
    assert edited_texts(disclose, '{"/users": {"get": [1]}}', branch="/users/get") == ["[1]"]
