"""Evals as other tools and spreadsheets write them."""

import json
import sqlite3
from contextlib import closing

import pytest

from optimizer.config import EvalConfig
from optimizer.errors import InputError
from optimizer.evals.loading import Reading, check_expected_tools, read_eval_files
from optimizer.evals.scorers.answer import states
from optimizer.evals.scorers.expected_calls import attempted
from optimizer.runtime.eval_set import remarks
from optimizer.servers.tool_file import read_tool_file
from optimizer.trace import Call
from tests.support.projects import public_data


@pytest.fixture
def read(tmp_path):
    def reading(name, text, judged=False, **settings):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_eval_files(EvalConfig(cases=tmp_path / name, **settings), judged).cases

    return reading


def brief(cases):
    return [(c.question, c.answer, [call.tool for call in c.calls or ()]) for c in cases]


@pytest.mark.parametrize(
    ("name", "outcome", "settings"),
    [
        ("apify_test_cases.json", 106, {}),
        ("bfcl_multiple.jsonl", 200, {}),
        ("bfcl_multiple_answers.jsonl", "this is an answer key", {}),
        ("coda.xml", 10, {}),
        ("cookbook_tasks.xml", 8, {}),
        ("mcp_builder_example.xml", 5, {}),
        ("prometheus.xml", '"__VERIFY_ON_INSTANCE__" is a placeholder.*4 more', {}),
        ("promptfoo_rag_dataset.csv", 'the assertion "python" cannot be scored', {}),
        ("promptfoo_rag_dataset.csv", 100, {"ignore_assertions": ["python"]}),
        ("promptfoo_text_to_sql.yaml", 'the assertion "python" cannot be scored', {}),
        (
            "promptfoo_text_to_sql.yaml",
            "case 4: nothing to score",
            {"ignore_assertions": ["python"]},
        ),
        ("pyslang.xml", 10, {}),
    ],
)
def test_each_public_eval_is_read_whole_or_refused_with_its_cause(name, outcome, settings):
    given = EvalConfig(cases=public_data("evals") / name, **settings)
    if isinstance(outcome, int):
        assert len(read_eval_files(given).cases) == outcome
    else:
        with pytest.raises(InputError, match=outcome):
            read_eval_files(given)


def test_the_leaderboard_is_its_own_tool_file_and_is_scored_by_its_key():
    path = public_data("evals") / "bfcl_multiple.jsonl"
    cases = read_eval_files(EvalConfig(cases=path)).cases
    tools = {tool["name"]: tool for tool in read_tool_file(path).tools}
    check_expected_tools(cases, tools, path)
    assert {tool["inputSchema"]["type"] for tool in tools.values()} == {"object"}
    entries = map(json.loads, path.read_text().splitlines())
    for case, entry in zip(cases, entries, strict=True):
        shown = [tools[name]["description"] for name in case.offered]
        assert shown == [function["description"] for function in entry["function"]]
        assert attempted(case.calls, case.expected)

    def passes(number, **arguments):
        return attempted(cases[number].calls, [Call(cases[number].calls[0].tool, arguments)])

    assert passes(0, side1=5, side2=4, side3=3, get_area=True)
    assert not passes(0, side1=5, side2=4, side3=3, get_area=False)
    assert not passes(0, side1=5, side2=4)
    assert passes(
        8, location="san diego", propertyType="villa", bedrooms=3, budget={"min": 3e5, "max": 4e5}
    )


CLEAN = [("Who, of all, won?", "007", ["find", "get"]), ("Is it on?", "no", [])]
ROWS = '"Who, of all, won?",007,"find, get"\nIs it on?,no,\n'


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", f"question,answer,calls\n{ROWS}"),
        (
            "a.CSV",
            f"\ufeffOur eval,,\n,,\n Query ,Expected Answer,EXPECTED_TOOLS\n\n{ROWS},,\n".replace(
                "\n", "\r\n"
            ),
        ),
        ("a.csv", 'sep=;\nprompt;expected;tool\nWho, of all, won?;007;"find;get"\nIs it on?;no'),
        (
            "a.csv",
            ',input,output,ideal,calls\n0,"Who, of all, won?",x,007,find get\n1,Is it on?,y,no,',
        ),
        (
            "a.tsv",
            'Question\tAnswer\tcalls\nWho, of all, won?\t007\t["find", "get"]\nIs it on?\tno\n',
        ),
        (
            "a.yaml",
            "- {question: 'Who, of all, won?', answer: 007, calls: [find, get]}\n"
            "- question: Is it on?\n  answer: no",
        ),
        (
            "a.json",
            '{"version": 1, "testCases": [{"query": "Who, of all, won?", "groundTruth": "007", '
            '"expectedTools": ["find", {"name": "get"}]}, {"input": "Is it on?", "target": "no"}]}',
        ),
        (
            "a.xml",
            "\n<e><name>x</name><qa_pair><Question>Who, of all, won?</Question>"
            "<answer> 007 </answer>"
            "<expected_tool>find</expected_tool><expected_tool>get</expected_tool></qa_pair>"
            "<more><task><prompt>Is it on?</prompt><response>no</response></task></more></e>",
        ),
    ],
)
def test_each_format_gives_the_same_cases(read, name, text):
    assert brief(read(name, text)) == CLEAN


def test_other_names_are_mapped_and_then_no_other_column_stands_in(read):
    text = "Frage,question,Lösung\nWer?,ignored,Ada"
    assert brief(read("a.csv", text, columns={"question": "frage", "answer": "LÖSUNG"})) == [
        ("Wer?", "Ada", [])
    ]


def test_a_decimal_comma_is_read_where_it_can_be_nothing_else(read):
    [case] = read("a.csv", "question;answer;tolerance\nSum?;1.204,5;0,5")
    assert (case.answer, case.tolerance) == ("1204.5", "0.5")


def test_a_scorer_still_finds_the_users_own_names(read):
    [case] = read("a.jsonl", '{"question": "Q", "expected": 3}', scorer="s.py:f")
    assert (case.answer, case.model_extra["expected"]) == (3, 3)


BOMB = "a: &a [1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 8)}]\n"
    for old, new in zip("abcdefghij", "bcdefghijk", strict=True)
)


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("a.csv", "question,answer\nOne, two?,3", 'line 2: "3" is in no column'),
        ("a.csv", 'question,answer\n"Open?,3\nNext?,4', "line 2: not valid CSV"),
        ("a.csv", "frage,answer\nQ,3", "no column is the question"),
        ("a.csv", "question,answer,Answer\nQ,3,4", 'two columns are named "answer"'),
        ("a.csv", "query,prompt,answer\nQ,P,3", '"query" and "prompt" could both be the question'),
        (
            "a.csv",
            "question,answer\nQ,\nR,1\nS,",
            "line 2: nothing to score.* More errors in: line 4",
        ),
        ("a.csv", "question,right\nQ,1", "Not read: right"),
        ("a.csv", "id,question,answer\n1,Q,1\n1,R,2", 'line 3: the id "1" is also on line 2'),
        ("a.csv", "question;answer\nQ;1,204", "ambiguous"),
        ("a.csv", "question,answer\nQ,01/02/2024", "date in a local spelling"),
        ("a.csv", "question,answer\nQ,1.23457E+11", "cut short"),
        ("a.csv", "question,answer\nQ,#N/A", "placeholder"),
        ("a.csv", "question,answer\nQ,é".encode("cp1252"), "Save it as UTF-8"),
        ("a.csv", "question,__expected\nQ,similar(0.8): fine", 'assertion "similar"'),
        ("a.yaml", "- question: Q\n  answer: 1\n  answer: 2", '"answer" is given twice'),
        ("a.yaml", "- question: Note: this\n  answer: 1", "line 1: not valid YAML"),
        ("a.yaml", "- question: Q\n  answer: TODO", "placeholder"),
        ("a.yaml", "tests: file://more.csv", "its tests are in file://more.csv"),
        (
            "a.yaml",
            "- {vars: {q: Q}, assert: [{type: regex, value: '('}]}",
            "not a regular expression",
        ),
        (
            "a.yaml",
            "- {vars: {q: Q}, assert: [{type: equals, value: a, transform: f}]}",
            "cannot be scored",
        ),
        pytest.param("a.yaml", BOMB, "aliases", id="aliases"),
        pytest.param("a.yaml", "#" * 5_000_001, "YAML may have", id="long"),
        pytest.param(
            "a.json",
            '{"question": "Q", "answer": ' + "[" * 200 + "]" * 200 + "}",
            "100 levels",
            id="deep",
        ),
        ("a.xml", "<e><task><prompt>a & b</prompt></task></e>", "not valid XML"),
        ("a.xml", "<e><qa_pair><answer>1</answer></qa_pair></e>", "case 1: question: missing"),
        (
            "a.jsonl",
            '{"question": "Q", "calls": ["a"], "forbidden": ["a"]}',
            "expected, but forbidden",
        ),
        ("a.jsonl", '{"question": "Q", "gold_sql": "SELECT 1"}', "needs its database"),
        ("a.yaml", "- {question: Q, answer: !!bool maybe}", "not valid YAML"),
        ("a.yaml", "defaultTest: file://d.yaml\ntests: [{vars: {q: Q}}]", "are not read"),
        ("a.yaml", "- {vars: {q: Q}, threshold: 0.5}", "a threshold"),
        ("a.yaml", "- {vars: {q: Q}, assert: [{type: equals, value: 3.10}]}", "Put it in quotes"),
        (
            "a.xml",
            '<e><task><prompt>Q</prompt><calls><c tool="x"/></calls></task></e>',
            "more than",
        ),
        ("a.xlsx", b"PK\x03\x04\xff", "cannot read this kind of file"),
    ],
)
def test_what_cannot_be_scored_as_meant_is_named(read, name, text, said):
    with pytest.raises(InputError, match=said):
        read(name, text)


def test_promptfoo_assertions_become_checks_and_a_rubric(read):
    text = """
defaultTest: {assert: [{type: not-icontains, value: sorry}]}
tests:
  - vars: {query: 'Capital?', city: Lyon}
    assert:
      - {type: contains, value: "{{ city }}"}
      - {type: contains-any, value: [1, two]}
      - {type: llm-rubric, value: Is brief.}
"""
    [case] = read("a.yaml", text)
    assert (case.question, case.judge) == ("Capital?", "Is brief.")
    replies = ["Lyon, two", "lyon, two", "Lyon", "Sorry, Lyon 1"]
    assert [all(check.passes(r) for check in case.checks) for r in replies] == [
        True,
        False,
        False,
        False,
    ]
    [case] = read("a.csv", "text,__expected1,__expected2\nCapital?,icontains: lyon,Note: Lyon")
    assert [(c.type, c.value) for c in case.checks] == [
        ("icontains", "lyon"),
        ("equals", "Note: Lyon"),
    ]


def test_gold_sql_gives_the_answer_and_can_change_nothing(read, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a b?.sqlite")) as db:
        db.executescript("CREATE TABLE t (n, x); INSERT INTO t VALUES ('a', 1), ('b', 2.5)")

    def answer(sql):
        record = json.dumps({"question": "Q", "gold_sql": sql, "db": "a b?"})
        return read("a.jsonl", record, database=tmp_path)[0].answer

    assert answer("SELECT sum(x) FROM t") == 3.5
    for sql in ("DELETE FROM t", f"ATTACH '{tmp_path}/new' AS n", "SELECT y FROM t"):
        with pytest.raises(InputError, match="gold_sql fails"):
            answer(sql)
    with pytest.raises(InputError, match="over 1,000 rows"):
        answer("WITH RECURSIVE r(n) AS (SELECT 1 UNION SELECT n + 1 FROM r) SELECT n FROM r")
    assert answer("SELECT * FROM t") == [["a", 1], ["b", 2.5]]


def test_gold_sql_gives_the_public_gold_rows():
    folder = public_data("sql")
    settings = EvalConfig(cases=folder / "cases.jsonl", database=folder, columns={"answer": "none"})
    cases = read_eval_files(settings).cases
    assert len(cases) == 61
    for case in cases:
        rows = case.answer if isinstance(case.answer, list) else [[case.answer]]
        assert len(rows) == len(case.gold_rows)
        assert states(json.dumps(rows), case.gold_rows, "0.1%"), case.id


def test_a_date_is_understood_or_named(read, tmp_path):
    rows = ["When did it end?,45356", "When?,2024/3/5", "How many?,45356"]
    cases = read("a.csv", "\n".join(["question,answer", *rows]))
    assert states("On 5 March 2024.", cases[1].answer)
    cases += read("a.yaml", "- {id: local, question: Due, answer: 05/03/2024}")
    [said] = remarks(Reading(cases), EvalConfig(cases=tmp_path))
    assert said.startswith(f"The answers of {cases[0].id}, local look like dates")


def test_short_forms_keep_their_meaning(read):
    suite = "prompts: ['Weather in {{city}}?']\ntests:\n- vars: {city: Paris}\n  assert: "
    [case] = read("a.yaml", suite + "[{type: contains, value: a}, {type: python, weight: 0}]")
    assert (case.question, len(case.checks)) == ("Weather in Paris?", 1)
    [case] = read("a.xml", "<task><prompt>Q</prompt><answer><i>12</i><i>34</i></answer></task>")
    assert case.answer == ["12", "34"]
    [case] = read(
        "a.jsonl", '{"input": [{"role": "user", "content": "Q"}], "ideal": ["NYC", "Big"]}'
    )
    assert (case.question, case.checks[0].passes("It is nyc.")) == ("Q", True)
    [case] = read("a.csv", 'question,expected_tool,expected_args\nQ,find,"{""n"": 1}"')
    assert case.expected == [Call("find", {"n": 1})]


def test_a_case_with_no_id_keeps_its_name_when_others_move(read):
    rows = ["Who won the cup?,Ada", "Who lost?,Bo", "Who lost?,Cy"]
    ids = [case.id for case in read("a.csv", "\n".join(["question,answer", *rows]))]
    assert len({*ids}) == 3
    assert [case.id for case in read("a.csv", f"question,answer\n{rows[1]}\n{rows[0]}")] == ids[
        1::-1
    ]
