"""Reading JSON case files, as people write them."""

from pathlib import Path

import pytest

from tests.support.input_files import error_of, write
from tests.support.projects import read_cases

ONE = '{"id": 1, "question": "Why?", "answer": "So\u2028so"}'
TWO = '{"ID": "b", "Question ": " How? ", "calls": [], "notes": "mine"}'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cases.jsonl", f"{ONE}\n{TWO}"),
        ("cases.jsonl", f"\ufeff\r\n{ONE}\r\n\r\n  {TWO}\r\n"),
        ("cases.jsonl", ONE.replace(", ", ",\n  ") + TWO),
        ("CASES.JSON", f"[\n{ONE},\n{TWO}\n]"),
    ],
)
def test_cases_are_read_however_they_are_laid_out(tmp_path, name, text):
    first, second = read_cases(write(tmp_path, name, text))
    assert (first.id, first.answer, first.calls) == ("1", "So\u2028so", None)
    assert (second.id, second.question, second.calls, second.notes) == ("b", "How?", (), "mine")


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"id": 2, "question": "Q", "answer": 1', "line 3, column 39: not valid JSON"),
        ('{"id": 2, "question": "Q",\n"answer": }', "line 4, column 11: not valid JSON"),
        ('{"id": 1, "question": "Q", "answer": 1}', 'line 3: the id "1" is also on line 1'),
        ('{"id": 2, "answer": 1}', "line 3: question: missing"),
        ('{"id": 2, "question": " ", "answer": 1}', "line 3: question: is empty"),
        ('{"id": 2, "question": "Q"}', "line 3: nothing to score"),
        ('{"id": 2, "question": "Q", "answer": ""}', "line 3: answer: is empty"),
        ('{"id": 2, "question": "Q", "answer": NaN}', "line 3: JSON has no NaN"),
        ('{"id": 2, "question": "Q", "answer": 1, "answer": 2}', '"answer" is given twice'),
        ('{"id": 2, "question": "Q", "answer": 1, "tolerance": -1}', "tolerance: should be"),
        ('{"id": 2, "question": "Q", "answer": 1, "call": []}', 'Did you mean "calls"?'),
        ('{"id": 2, "question": "Q", "calls": [{"tol": "a"}]}', "calls.0.tol: unknown key"),
        ('{"id": 2, "question": "Q", "calls": {"tool": "a"}}', "calls: should be a list"),
        ('"What is it?"', "line 3: a case is an object"),
        pytest.param("[" * 5000, "line 3: nested too deeply", id="deep"),
        pytest.param('{"answer": ' + "9" * 5000 + "}", "line 3: ", id="long number"),
    ],
)
def test_a_mistake_in_a_case_is_reported_with_its_place(tmp_path, line, said):
    assert said in error_of(read_cases, write(tmp_path, "cases.jsonl", f"{ONE}\n\n{line}\n"))


def test_a_file_without_cases_is_refused(tmp_path):
    assert "no cases" in error_of(read_cases, write(tmp_path, "cases.jsonl", "\n"))
    assert "Check the path" in error_of(read_cases, Path("absent.jsonl"))
