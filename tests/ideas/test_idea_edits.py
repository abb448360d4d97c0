"""The `edit` table of an idea file."""

from optimizer.ideas.idea import read_idea


def test_prose_in_an_edit_may_wrap(tmp_path):
    (path := tmp_path / "idea.md").write_text(
        "---\ntools: t\nedit:\n  say: Note: it's\n    long.\n  kind: hint\n---\n"
    )
    assert read_idea(path, "idea").front_matter.action({}).say == "Note: it's long."
