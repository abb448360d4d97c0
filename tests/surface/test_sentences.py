"""Splitting text into instructions, and joining them again."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from optimizer.surface.sentences import split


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
def test_text_is_split_into_sentences_bullets_and_code_blocks(marked):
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
