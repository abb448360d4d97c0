"""The kinds of instruction."""

import pytest

from optimizer.surface.rules_of_thumb import kind_of
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface
from tests.support.projects import tool


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("The day, as YYYY-MM-DD.", "format"),
        ("How long it lasts, in minutes.", "unit"),
        ("'any' means no limit.", "value"),
        ("Use this when the user names a place.", "usage"),
        ("The city of the events.", "restated"),
        ("Results come from a partner and may lag.", "other"),
    ],
)
def test_an_instruction_is_classified_by_its_wording(text, kind):
    [edit] = Outline(Surface((tool("find_events", city=text),))).instructions
    assert kind_of(edit) == kind
