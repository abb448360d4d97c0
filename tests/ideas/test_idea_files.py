"""Reading idea files, as people write them."""

import pytest

from optimizer.files import packaged
from optimizer.ideas.idea import misfit, read_idea, read_ideas
from tests.support.input_files import error_of, write


def test_an_idea_is_read_with_or_without_front_matter(tmp_path):
    text = (
        "\ufeff---\r\nTools: a, b\r\nwhen: totals are high\r\n---\r\nBecause.\r\n\r\n---\r\nMore."
    )
    idea = read_idea(write(tmp_path, "a.md", text), "a")
    assert (idea.front_matter.tools, idea.front_matter.when) == (("a", "b"), "totals are high")
    assert idea.body == "Because.\n\n---\nMore."
    assert read_idea(write(tmp_path, "b.md", "Just words.\n"), "b").text == "Just words."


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
def test_an_instruction_is_read_as_the_prose_that_it_is(tmp_path, written, meant):
    idea = read_idea(
        write(tmp_path, "a.md", f"---\ninstruction: {written}\ntools: [a]\n---\n"), "a"
    )
    assert (idea.front_matter.instruction, idea.front_matter.tools) == (meant, ("a",))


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
def test_a_mistake_in_an_idea_is_reported_with_its_place(tmp_path, text, said):
    assert said in error_of(read_idea, write(tmp_path, "a.md", text), "a")


def test_a_folder_of_ideas_is_read_without_its_readme_and_hidden_files(tmp_path):
    for name in ("a.md", "team/b.MD", "old.md/c.md", "README.md", ".a.md", ".trash/d.md", "e.png"):
        write(tmp_path, name, "Words.")
    assert [idea.name for idea in read_ideas(tmp_path).values()] == ["a", "old.md/c", "team/b"]


def test_an_idea_for_a_tool_that_is_not_there_does_not_fit(tmp_path):
    idea = read_idea(write(tmp_path, "a.md", "---\ntools: [run_slq]\n---\n"), "a")
    assert 'Did you mean "run_sql"?' in misfit(idea, {"run_sql": {}}, [], [])
    assert misfit(idea, {"run_slq": {}}, [], []) is None


def test_the_starter_ideas_fit_any_server():
    ideas = read_ideas(packaged("ideas")).values()
    assert len(ideas) >= 12
    assert [idea.name for idea in ideas if misfit(idea, {}, ["system", "server"], [])] == []
