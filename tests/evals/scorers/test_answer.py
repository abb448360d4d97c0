"""Scoring a reply against an answer. A wrong reply must fail as surely as a right one passes."""

import pytest

from optimizer.evals.scorers.answer import states

PAIRS = [["Ann", 3], ["Bob", 12]]

# The answer, replies that state it, and replies that do not.
EXAMPLES = [
    ("Paris", ["Paris", "It is **paris**.", "Paris's mayor"], ["Parisian", "Lyon", ""]),
    ("New York", ["They live in New\nYork."], ["York is new."]),
    ("Zürich", ["Zu\u0308rich"], ["Zug"]),
    ("東京", ["答えは東京です。"], ["京都です。"]),
    ("C++", ["Use C++."], ["Use C.", "Use C#."]),
    ("A", ["a", "The grade is A."], ["B is a good grade."]),
    ("US", ["It is the US."], ["Please tell us more."]),
    ("?", ["The sign is ?"], ["No."]),
    ("...", ["..."], ["Anything."]),
    (42, ["42", "It is 42.", "42.0", "$42.00", "4.2e1"], ["142", "420", "42.5", "-42", "A42"]),
    ("42", ["There are 42.00 of them"], ["4.2", "1,042", "2024-01-42"]),
    (1234567.5, ["$1,234,567.50"], ["1,234,567"]),
    (-5, ["It fell to -5.", "\u22125", "-$5"], ["5", "3-5"]),
    (".5", ["0.5", "It is .50"], ["5"]),
    (0.1 + 0.2, ["0.3"], ["0.31"]),
    (10**15 + 1.0, ["1000000000000001"], ["1000000000000002"]),
    (0, ["0", "There are zero."], ["10", "0.5"]),
    (3, ["There are three orders."], ["three hundred", "twenty-three", "Of three kinds, 7 each."]),
    (1, ["1.", "Only one."], ["1. Ann\n2. Bob\nSo there are 2.", "No one."]),
    ("1.2.3", ["Version 1.2.3."], ["1.2.30", "1.2"]),
    ("2023-04-01", ["On 2023-04-01T09:00", "April 1, 2023", "1st Apr 2023"], ["2023-01-04"]),
    ("2023-04-01 00:00:00", ["On 2023-04-01."], ["2023-04-02"]),
    ("April", ["On April 1, 2023."], ["In May."]),
    ("15:00", ["15:00:00", "at 3:00 PM", "3 p.m."], ["3:00", "15:01", "3 am"]),
    ("03:00", ["3:00", "3:00 am"], ["3:00 PM"]),
    (
        "yes",
        ["Yes", "Yes it did", "The answer is yes.", "True."],
        ["No.", "Yesterday.", "Yes or no? No."],
    ),
    ("No", ["no", "**No**, it did not.", "The answer is no"], ["I have no idea.", "Yes, no doubt"]),
    (True, ["true", "The flag is true for her."], ["That is not true.", "False.", "untrue"]),
    (False, ["False", "It isn't true."], ["True"]),
    ([], ["[]", "There are none.", "I did not find any."], ["I have no idea.", "[[1, 0]]", "Ann"]),
    ([[None]], ["NULL"], ["Ann"]),
    (
        ["Ann", "Bob"],
        ["Sure, they are Bob and Ann, respectively.", "Name\nBob\nAnn", '["Bob", "Ann"]'],
        ["Ann", "Ann, Bob and Cy.", "- Ann\n- Bob\n- Cy", "Ann\nBob\nCy"],
    ),
    (
        PAIRS,
        [
            "There are 12 for Bob and 3 for Ann.",
            "Ann has 3 and Bob 12.\n\nNotes:\n- Drafts are left out\n- So are refunds",
            "- Bob: 12\n- Ann: 3\n\nNotes:\n- Drafts are left out",
            "1. **Bob**\n   - Orders: 12\n2. **Ann**\n   - Orders: 3",
            "| Name | n |\n|---|---|\n| Ann | 3 |\n| Bob | 12 |\n| **Total** | 15 |",
            "Name | n\r\n--- | ---\r\nAnn | 3\r\nBob | 12\r\n",
            "See [the report](x): [('Bob', 12), ('Ann', 3)]",
        ],
        ["Ann has 12 and Bob 3.", "Ann, Bob: 3, 12", "Ann 3\nBob 12\nCy 4", "Ann 3, Bob 12, Cy 4"],
    ),
    (
        [["BMW", "X5", 63000]],
        ['["BMW", "X5", 63000]', "- Make: BMW\n- Model: X5\n- Price: 63,000", "$63,000: BMW X5"],
        ["- BMW X5: 63000\n- Audi A4: 100", "BMW X3, 63000"],
    ),
    ([[1, 1], [2, 7]], ["- 2: 7\n- 1: 1"], ["- 1: 9\n- 2: 7", "- 1: 1\n- 7: 2"]),
    ([["a"], ["a"], ["b"]], ["- a\n- b\n- a"], ["- a\n- b\n- b", "a and b"]),
    (
        [{"id": 1, "n": 4}, {"id": 2, "n": 7}],
        ['[{"n": 7, "id": 2}, {"n": 4, "id": 1}]'],
        ['[{"n": 2, "id": 7}, {"n": 1, "id": 4}]'],
    ),
]


@pytest.mark.parametrize(("answer", "right", "wrong"), EXAMPLES, ids=[str(e[0]) for e in EXAMPLES])
def test_only_a_reply_that_states_the_answer_passes(answer, right, wrong):
    assert [reply for reply in [*right, *wrong] if states(reply, answer)] == right


@pytest.mark.parametrize(
    ("answer", "tolerance", "right", "wrong"),
    [
        (46333.3333, 0.01, "$46,333.33", "$46,333.30"),
        (100, 1, "101", "101.1"),
        (-200, "1%", "-198", "-197"),
        (0.5, 1e-05, "0.500001", "0.5001"),
        ("5.2 km", 0.1, "about 5.25 km", "5.25 miles"),
        ([["Ann", 2 / 3], ["Bob", 1 / 3]], 0.005, "Bob 0.33, Ann 0.67", "Bob 0.67, Ann 0.33"),
    ],
)
def test_a_number_passes_within_the_tolerance_only(answer, tolerance, right, wrong):
    assert states(right, answer, tolerance)
    assert not states(wrong, answer, tolerance)
    assert not states(right, answer)
