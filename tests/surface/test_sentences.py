"""Cutting text into instructions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optimizer.surface.clauses import clauses
from optimizer.surface.sentences import split
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface
from optimizer.surface.text_kinds import kind_of
from tests.support.projects import tool


@pytest.mark.parametrize(
    "marked",
    [
        "Reads a file.¦ Is it large?¦ Stop!",
        "Give a zone, e.g. Europe/Paris, i.e. IANA.¦ Ask Dr. Who in the U.S. Army.",
        "Takes CSV, JSON etc. and more.¦ Takes XML etc.¦ Nothing else.",
        "Version 2.5 of example.com is in a.py.¦ Use it.",
        "Write `a. B` there.¦ Then go on.",
        "A limit (at most 5. Less is fine) applies.¦ (It may change.)¦ Ask.",
        'Say "stop."¦ Then wait.',
        "A sentence that is\nwrapped over lines.¦\nAnother.",
        "No full stop¦\n\nNext paragraph",
        "Rules:¦\n- One. Still one.¦\n- Two,\n  wrapped¦\n1. Three¦\n2) Four",
        "# Heading¦\nText under it.",
        "Args:¦\n    path: Where to read¦\n    limit (int): How many",
        "Example:¦\n```sql\nSELECT 1. Two.\n\n- three\n```¦\nAfter it.",
        "Before.¦\r\n```\r\nA. B\r\n```¦\r\n- One¦\r\n- Two\r\n",
        "ファイルを読む。¦大きいものは不可。",
        "A face :) here.¦ An open ( bracket.¦ The end.",
    ],
)
def test_text_is_cut_at_the_marks(marked):
    expected = tuple(piece.strip() for piece in marked.split("¦"))
    assert split(marked.replace("¦", "")).pieces == expected


def test_a_kept_bullet_does_not_join_the_line_before_it():
    prose = split("Reads. Is fast.\n- Dropped\n- Kept\n\nLast. Very last.")
    assert prose.join([0, 3, 5]) == "Reads.\n- Kept\n\nVery last."


parts = [*"Aa1.!?()` \t\n-#:|。\xa0\u2028", "\r\n", "```", "~~~", "\n```\n", "e.g.", ". ", "\n- "]


@settings(max_examples=400)
@given(st.lists(st.sampled_from(parts), max_size=25).map("".join))
def test_the_pieces_make_up_the_text_and_only_space_lies_between_them(text):
    prose = split(text)
    assert prose.join(range(len(prose.pieces))) == text
    assert not "".join(prose.gaps).strip()
    assert not text.strip() or all(piece and piece == piece.strip() for piece in prose.pieces)


@pytest.mark.parametrize(
    ("sentence", "halves"),
    [
        ("The city, in the format of 'City, State'.", "The city.|In the format of 'City, State'."),
        ("The wait in seconds", "The wait|In seconds"),
        ("The zone (e.g. Europe/Paris).", "The zone.|E.g. Europe/Paris."),
        ("A genre, such as jazz or rock.", "A genre.|For example, jazz or rock."),
        ("The date is in ISO format.", ""),
        ("The time, unless it is given in minutes.", ""),
        ("The name of the customer.", ""),
    ],
)
def test_a_sentence_is_cut_only_where_both_halves_can_stand_alone(sentence, halves):
    assert "|".join(clauses(sentence)) == halves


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
def test_text_has_a_kind(text, kind):
    [edit] = Outline(Surface((tool("find_events", city=text),))).instructions
    assert kind_of(edit) == kind
