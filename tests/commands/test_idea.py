"""Submitting and checking ideas."""

import json
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from optimizer.commands import idea as ideas
from optimizer.config import load_config
from optimizer.errors import InputError
from optimizer.files import packaged
from optimizer.ideas.idea import read_idea, read_ideas
from tests.support import shop
from tests.support.projects import json_of, stripback, write_project

AWKWARD = [
    "---",
    "\n",
    "\nwhen: x",
    ": ",
    " #",
    "'",
    '"',
    "\\",
    "{a}",
    "- ",
    "é",
    "|",
    "no",
]
prose = st.lists(st.sampled_from([*AWKWARD, "word", " "]), min_size=1).map("".join).map(str.strip)


def project(folder, **more):
    (folder / "tools.json").write_text(json.dumps(shop.TOOLS))
    return load_config(write_project(folder, servers={"main": {"tools": "tools.json"}}, **more))


@given(prose.filter(bool), prose, prose, prose)
def test_what_is_submitted_reads_back_as_it_was(tmp_path_factory, instruction, when, author, why):
    config = project(tmp_path_factory.mktemp("idea"), ideas={})
    idea = ideas.draft({"instruction": instruction, "when": when, "author": author}, why)
    read = read_idea(ideas.add(config, idea), "")
    assert (
        read.front_matter.instruction,
        read.front_matter.when,
        read.front_matter.author,
        read.body,
    ) == (
        instruction,
        when,
        author,
        why,
    )


def test_the_first_idea_keeps_the_starters_and_none_is_overwritten(tmp_path):
    config, idea = project(tmp_path), ideas.draft({}, "Totals are too high.")
    paths = [ideas.add(config, idea) for _ in range(2)]

    assert [path.name for path in paths] == ["totals-are-too-high.md", "totals-are-too-high-2.md"]
    assert len(read_ideas(tmp_path / "ideas")) == len(read_ideas(packaged("ideas"))) + 2
    for name, said in [("Totals-are-too-high", "already"), ("../up", "cannot name an idea")]:
        with pytest.raises(InputError, match=said):
            ideas.add(config, idea, name)


def test_an_editor_gets_a_form_and_a_faulty_draft_is_not_lost(tmp_path):
    project(tmp_path, ideas={})
    script = "import sys, pathlib\nf = pathlib.Path(sys.argv[3])\n"
    script += "f.write_text(f.read_text().replace(*sys.argv[1:3]))"
    (tmp_path / "edit.py").write_text(script)

    def add(new):
        editor = f"{sys.executable} edit.py instruction: '{new}'"
        flags = ["--tool", "get_order", "--json"]
        return stripback("idea", "add", *flags, cwd=tmp_path, EDITOR=editor, TMPDIR=str(tmp_path))

    added, faulty = json_of(add("instruction: Pad: six digits.")), add("instrucion: Lost words.")

    front = read_idea(tmp_path / added["path"], "").front_matter
    assert (front.instruction, front.tools) == ("Pad: six digits.", ("get_order",))
    assert faulty.returncode == 2 and 'Did you mean "instruction"?' in faulty.stderr
    assert "Lost words." in Path(faulty.stderr.split()[-1].rstrip(".")).read_text()


def test_check_names_every_faulty_idea(tmp_path):
    written = {
        "plain": "Just words.",
        "typo": "---\ntools: [get_order, get_stok]\ninstruction: Hi.\n---\n",
        "open": "---\ninstruction: Hi.\n",
        "blank": "",
    }
    project(tmp_path, ideas=written)

    process = stripback("idea", "check", cwd=tmp_path)

    assert process.returncode == 2
    assert [line.split()[1] for line in process.stderr.splitlines()] == [
        f"ideas/{name}.md:" for name in ("blank", "open", "typo")
    ]
    assert 'Did you mean "get_stock"?' in process.stderr
    assert "1 of 4 ideas are valid" in process.stdout and "1 will not be tried" in process.stdout
