"""A project's own prompt templates."""

import pytest

from optimizer.templates import Prompts
from tests.support.input_files import error_of, write


def test_a_project_overrides_one_prompt_and_keeps_the_others(tmp_path):
    write(tmp_path, "judge.j2", "\ufeffIs {{ reply }} right?")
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
def test_a_mistake_in_a_prompt_is_reported_with_its_place(tmp_path, name, text, said):
    write(tmp_path, name, text)
    assert said in error_of(lambda folder: Prompts(folder).render("judge", reply=7), tmp_path)
