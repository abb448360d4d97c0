"""Mapping a file's columns to the keys of a case."""


def test_a_mapped_column_replaces_the_one_with_the_usual_name(read):
    text = "Frage,question,Lösung\nWer?,ignored,Ada"
    [case] = read("a.csv", text, columns={"question": "frage", "answer": "LÖSUNG"})
    assert (case.question, case.answer, case.calls) == ("Wer?", "Ada", None)


def test_a_scorer_still_finds_the_users_own_names(read):
    [case] = read("a.jsonl", '{"question": "Q", "expected": 3}', scorer="s.py:f")
    assert (case.answer, case.model_extra["expected"]) == (3, 3)
