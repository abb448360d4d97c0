"""`report.md`, and the summary that it shares with the terminal and `report.html`."""

import re

import pytest

from optimizer.report.markdown import MAX_CHARACTERS, report
from optimizer.runs.folder import RunFolder
from optimizer.runs.review import Applied, Measurement, Unplaced
from optimizer.search.result_types import Refusal
from tests.support import shop


def test_the_markdown_fits_a_pull_request(finished_shop):
    run = RunFolder(finished_shop / "runs/first")
    long = {"text": "word " * 900, "reason": "why " * 400, "ground": "cost", "cases": []}
    run.result.refused = [Refusal(**run.result.kept[0].model_dump() | long)] * 300
    text = report(run, "- line\n" * 50_000)
    assert MAX_CHARACTERS / 4 < len(text) <= MAX_CHARACTERS + 1 and "297 more are in" in text


@pytest.fixture
def run(finished_shop):
    return RunFolder(finished_shop / "runs/first")


def first_screen(run):
    """By heading, the lines as a reader sees them."""
    sections = report(run, "").partition("## Evidence")[0].replace("\\", "").split("\n**")[1:]
    return dict(section.strip().split("**\n- ", 1) for section in sections)


def test_the_first_screen_answers_a_maintainers_questions_and_the_rest_is_folded(run):
    screen, text = first_screen(run), (run.path / "report.md").read_text()
    top, _, evidence = text.partition("## Evidence")

    assert screen["Should you merge it?"].startswith("Yes. It passed")
    saved = run.result.original.instruction_tokens - run.result.optimized.instruction_tokens
    assert f"about {saved} tokens shorter" in screen["What it saves"]
    assert "Adds text to get_stock (from the idea depot). It fixes" in screen["What changed"]
    assert f"`{shop.CENTS}`" in screen["What changed"] and "`get order`" in screen["What changed"]
    assert "used rightly: get_refund. None loses text." in screen["What the eval could not see"]
    assert "`stripback apply runs/first`" in screen["What to do next"]
    assert len(top.splitlines()) <= 40
    assert re.sub(r"(?s)<details>.*?</details>", "", evidence).strip() == ""


@pytest.mark.parametrize(
    ("changes", "answer", "next_step"),
    [
        ({"verdict": "regressed"}, "No. It scores lower", "Keep the original"),
        ({"verdict": "unchanged"}, "No, there is nothing to merge", "Keep the original"),
        (
            {"verdict": "incomplete", "change": None},
            "No. The run stopped",
            "Fix the cause",
        ),
        ({"margin": None}, "Not on this evidence", ""),
    ],
)
def test_only_a_checked_improvement_is_to_be_merged(run, changes, answer, next_step):
    run.result = run.result.model_copy(update=changes)
    screen = first_screen(run)
    assert screen["Should you merge it?"].startswith(answer)
    assert screen.get("What to do next", "").startswith(next_step)
    assert "Improved" not in report(run, "")
    assert "stripback apply" not in screen.get("What to do next", "")


@pytest.mark.parametrize(
    ("verdict", "answer"),
    [(None, "Not yet."), ("regressed", "No."), ("unchanged", "No."), ("improved", "Yes.")],
)
def test_the_answer_is_for_the_reviewers_version(run, verdict, answer):
    run.decide(next(one.id for one in run.changes if one.edit.text == shop.CENTS), "reject")
    if verdict:
        figures = {"optimized": run.result.optimized, "change": run.result.change}
        run.review.measurements[run.selection.id] = Measurement(verdict=verdict, **figures)
    screen = first_screen(run)
    assert screen["Should you merge it?"].startswith(answer)
    assert shop.CENTS[:-1] not in screen["What changed"]
    assert ("Improved" in report(run, "")) == (verdict == "improved")


def test_a_patch_that_lacks_part_of_what_was_measured_is_no_plain_yes(run):
    run.review.patch.unplaced = [Unplaced(target="server", before="a", after="", reason="none")]
    assert first_screen(run)["Should you merge it?"].startswith("Yes, but only with")
    run.review.applied = Applied(placed=[], verified=True)
    assert first_screen(run)["Should you merge it?"].startswith("Yes, but only with")
    run.review.patch.files = []
    assert "no patch could be made" in first_screen(run)["Should you merge it?"]


def test_the_saving_and_the_payback_follow_from_the_costs(run):
    result = run.result
    result.original.cost_usd, result.optimized.cost_usd, result.spent.usd = 0.5, 0.25, 10
    said = first_screen(run)["What it saves"]
    assert "50% less: $250.00 for every 1,000 tasks" in said and "after 40 tasks" in said
    result.optimized.cost_usd = 0.75
    said = first_screen(run)["What it saves"]
    assert "50% more: $250.00" in said and "repays" not in said
