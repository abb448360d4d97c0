"""Reading the config, cases, ideas, tool files and prompts, as people write them."""

import json
from pathlib import Path

import pytest

from optimizer.config import load_config
from optimizer.errors import InputError
from optimizer.files import packaged
from optimizer.ideas.idea import misfit, read_idea, read_ideas
from optimizer.servers.tool_file import read_tool_file
from optimizer.templates import Prompts
from tests.support.projects import read_cases


@pytest.fixture
def file(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return write


def message(read, path, *more):
    with pytest.raises(InputError) as raised:
        read(path, *more)
    assert str(raised.value).startswith(str(path)) and "\n" not in str(raised.value)
    return str(raised.value)


def test_paths_are_relative_to_the_config(file):
    path = file("a/stripback.toml", '\ufeff[eval]\r\ncases = "data/cases.jsonl"\r\n')
    assert load_config(path).eval.cases == path.parent / "data" / "cases.jsonl"


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ('[server.main]\nurl = "http://a"', 'server: unknown key. Did you mean "servers"?'),
        ('[servers.a]\ncomand = ["a"]', 'servers.a.comand: unknown key. Did you mean "command"?'),
        ('[agent]\nmodel = "local:"\nprice = {input = 1, ouput = 1}', 'Did you mean "output"?'),
        ('[agent]\nmodel = "gpt-5.5"', 'agent.model: write it as "provider:name"'),
        ("[agent]\nmax_turns = 3", "agent.model: missing"),
        ("[servers.a]\nread_only = []", "servers.a: give exactly one of command, url, tools"),
        ('[servers.a]\ncommand = ["a"]\nwrites = true', "should be 'block' or 'allow'"),
        ('[eval]\ncases = "c"\nholdout = 30', "eval.holdout: should be less than 1"),
        ('[eval]\ncases = "c"\ntrials = "many"', "eval.trials: should be a valid integer"),
        ('[eval]\ncases = "~nobody-of-this-name/c"', "eval.cases: "),
        ('[search]\npin = "Never"', "search.pin: should be a list"),
        ("budget = 50", "budget: should be a table"),
        ("[budget]\nusd = nan", "budget.usd: should be a finite number"),
        ("[budget]\nusd = 5".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_fault_in_the_config_is_placed(file, text, said):
    assert said in message(load_config, file("stripback.toml", text))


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
def test_cases_are_read_however_they_are_laid_out(file, name, text):
    first, second = read_cases(file(name, text))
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
def test_a_fault_in_a_case_is_placed(file, line, said):
    assert said in message(read_cases, file("cases.jsonl", f"{ONE}\n\n{line}\n"))


def test_a_file_without_cases_is_refused(file):
    assert "no cases" in message(read_cases, file("cases.jsonl", "\n"))
    assert "Check the path" in message(read_cases, Path("absent.jsonl"))


def test_an_idea_is_read_with_or_without_front_matter(file):
    text = (
        "\ufeff---\r\nTools: a, b\r\nwhen: totals are high\r\n---\r\nBecause.\r\n\r\n---\r\nMore."
    )
    idea = read_idea(file("a.md", text), "a")
    assert (idea.front.tools, idea.front.when) == (("a", "b"), "totals are high")
    assert idea.body == "Because.\n\n---\nMore."
    assert read_idea(file("b.md", "Just words.\n"), "b").text == "Just words."


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("Format: it's like #12.", "Format: it's like #12."),
        ("`id` is [a] number", "`id` is [a] number"),
        ("Wrapped: over\n  two #lines", "Wrapped: over two #lines"),
        ("\n  On the next line: see #12.", "On the next line: see #12."),
        ('"Quoted: yes"', "Quoted: yes"),
        ('"Active" means paid: see #12.', '"Active" means paid: see #12.'),
        ("|\n  One.\n  Two.", "One.\nTwo."),
        ("no", "no"),
    ],
)
def test_an_instruction_is_read_as_the_prose_that_it_is(file, written, meant):
    idea = read_idea(file("a.md", f"---\ninstruction: {written}\ntools: [a]\n---\n"), "a")
    assert (idea.front.instruction, idea.front.tools) == (meant, ("a",))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("---\nwhen: always\nBecause.", "never ends"),
        ("when: always\n---\nBecause.", "must come first"),
        ("---\nwhen: always\ntools: [a\n---\n", "line 4: not valid YAML"),
        ("---\njust words\n---\n", '"key: value"'),
        ("---\ntool: a\n---\n", 'Did you mean "tools"?'),
        ("---\ninstruction: One.\ninstruction: Two.\n---\n", '"instruction" is given twice'),
    ],
)
def test_a_fault_in_an_idea_is_placed(file, text, said):
    assert said in message(read_idea, file("a.md", text), "a")


def test_a_folder_of_ideas_is_read_without_its_readme_and_hidden_files(tmp_path, file):
    for name in ("a.md", "team/b.MD", "old.md/c.md", "README.md", ".a.md", ".trash/d.md", "e.png"):
        file(name, "Words.")
    assert [idea.name for idea in read_ideas(tmp_path).values()] == ["a", "old.md/c", "team/b"]


def test_an_idea_for_a_tool_that_is_not_there_does_not_fit(file):
    idea = read_idea(file("a.md", "---\ntools: [run_slq]\n---\n"), "a")
    assert 'Did you mean "run_sql"?' in misfit(idea, {"run_sql": {}}, [], [])
    assert misfit(idea, {"run_slq": {}}, [], []) is None


def test_the_starter_ideas_fit_any_server():
    ideas = read_ideas(packaged("ideas")).values()
    assert len(ideas) >= 12
    assert [idea.name for idea in ideas if misfit(idea, {}, ["system", "server"], [])] == []


SCHEMA = {"type": "object", "properties": {"city": {"type": "string", "description": "Where."}}}
NAMED = {"name": "weather", "description": "Looks up."}
MCP = NAMED | {"inputSchema": SCHEMA}


@pytest.mark.parametrize(
    "written",
    [
        [MCP],
        {"tools": [MCP | {"title": None}]},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [MCP]}},
        [{"type": "function", "function": NAMED | {"parameters": SCHEMA, "strict": True}}],
        [{"type": "function", **NAMED, "parameters": SCHEMA, "strict": False}],
        {"functions": [NAMED | {"parameters": SCHEMA}]},
        {"model": "any", "tools": [NAMED | {"input_schema": SCHEMA, "input_examples": []}]},
    ],
    ids=["mcp", "nulls", "json-rpc", "chat", "responses", "functions", "anthropic"],
)
def test_every_form_of_tool_file_gives_the_same_mcp_tool(file, written):
    assert read_tool_file(file("tools.json", json.dumps(written))).tools == (MCP,)


@pytest.mark.parametrize(
    ("written", "said"),
    [
        ({"servers": []}, "no tools found"),
        ([MCP, {"description": "Nameless."}], 'tool 2: no "name"'),
        ([MCP, MCP], 'two tools are named "weather"'),
        ([NAMED | {"parameter": SCHEMA}], 'Did you mean "parameters"?'),
        ([{"name": "a", "Description": "Lost."}], 'Did you mean "description"?'),
        ([NAMED | {"parameters": json.dumps(SCHEMA)}], '"parameters" should be a JSON object'),
        ([NAMED | {"parameters": {"maximum": float("inf")}}], "JSON has no Infinity"),
        ([NAMED | {"parameters": {"properties": ["city"]}}], '"properties" should be'),
        ([NAMED | {"parameters": {"required": [{"name": "city"}]}}], '"required" should be'),
    ],
)
def test_a_fault_in_a_tool_file_is_placed(file, written, said):
    assert said in message(read_tool_file, file("tools.json", json.dumps(written)))


def test_a_project_overrides_one_prompt_and_keeps_the_others(tmp_path, file):
    file("judge.j2", "\ufeffIs {{ reply }} right?")
    prompts = Prompts(tmp_path)
    assert prompts.render("judge", reply=7) == "Is 7 right?"
    assert prompts.source("agent") == Prompts().source("agent")


@pytest.mark.parametrize(
    ("name", "text", "said"),
    [
        ("jugde.j2", "", 'Did you mean "judge.j2"?'),
        ("judge.j2", "\n{% if %}", "line 2"),
        ("judge.j2", "é".encode("latin-1"), "UTF-8"),
        ("judge.j2", "{{ answer }}", "may use: reply"),
        ("judge.j2", "{{ reply + 'a' }}", "may use: reply"),
    ],
)
def test_a_fault_in_a_prompt_is_placed(tmp_path, file, name, text, said):
    file(name, text)
    assert said in message(lambda folder: Prompts(folder).render("judge", reply=7), tmp_path)
