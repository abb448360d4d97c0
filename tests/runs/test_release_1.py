"""Run folders that the first release wrote. Their agent is simulated."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from optimizer.runs.folder import RunFolder
from optimizer.runs.handover import Handover
from optimizer.runs.proxy_file import ProxyFile
from optimizer.runtime.outputs import write_outputs
from tests.support.projects import json_of, stripback

KEPT = {"Count at the depot north.", "Order numbers have six digits."}
# Only that release's own search had a use for these. They stay in the file.
WORKING_NOTES = {
    f"handover/memory/{path}"
    for path in ("refusals", "lessons/*/aims/*/is_saving", "lessons/*/aims/*/prompt_tokens")
}


@pytest.fixture
def project(tmp_path):
    return shutil.copytree(Path(__file__).parents[1] / "fixtures/release-1", tmp_path / "shop")


def only(project, name):
    for folder in (project / "runs").iterdir():
        if folder.name != name:
            shutil.rmtree(folder)
    return project / "runs" / name


def lost(stored, read, path=""):
    """Where what was read lacks something that was stored."""
    if isinstance(stored, dict) and isinstance(read, dict):
        return [p for k, v in stored.items() for p in lost(v, read.get(k, ...), f"{path}/{k}")]
    if isinstance(stored, list) and isinstance(read, list) and len(stored) == len(read):
        return [p for pair in zip(stored, read, strict=True) for p in lost(*pair, f"{path}/*")]
    return [] if stored == read else [path]


def first_trials(run):
    query = "SELECT count(*) FROM rollouts WHERE purpose = 'original' AND draw = 0"
    with closing(sqlite3.connect(run / "store.sqlite")) as store:
        return store.execute(query).fetchone()[0]


@pytest.mark.parametrize("name", ["finished", "reviewed", "interrupted"])
def test_each_file_opens_whole(project, name):
    run = RunFolder(project / "runs" / name)
    files = {"result": run.result, "record": run.record, "review": run.review}
    if name != "interrupted":
        files["handover"] = Handover.read(run.path)
    for file, read in files.items():
        stored = json.loads((run.path / f"{file}.json").read_text())
        assert {*lost(stored, read.model_dump(mode="json"), file)} <= WORKING_NOTES


@pytest.mark.parametrize("name", ["finished", "reviewed"])
def test_it_ships_what_it_did(project, name):
    run = RunFolder(project / "runs" / name)
    files = [run.path / file for file in ("tools.json", "changes.patch")]
    before, proxy = [file.read_text() for file in files], ProxyFile.read(run.path)
    write_outputs(run, run.config())
    assert [file.read_text() for file in files] == before
    assert ProxyFile.read(run.path).tools == proxy.tools
    assert run.measurement.verdict == "improved"
    assert "Count at the depot north." in (run.path / "report.html").read_text()


def test_the_interrupted_run_resumes_without_paying_again(project):
    run = only(project, "interrupted")
    assert first_trials(run) == 8
    result = json_of(stripback("run", "--json", "--out", run, cwd=project))
    assert (result["verdict"], {edit["text"] for edit in result["kept"]}) == ("improved", KEPT)
    assert first_trials(run) == 8


def test_a_new_run_starts_from_the_finished_one(project):
    only(project, "finished")
    result = json_of(stripback("run", "--json", cwd=project))
    assert (result["since"]["same"], result["since"]["obsolete"]) == (True, [])


def test_a_point_is_the_one_that_its_report_listed(project):
    run = only(project, "finished")
    frontier = RunFolder(run).result.frontier
    point = next(point for point in frontier.points if len(point.edits) == 1)
    process = stripback("run", "--json", "--out", run, "--point", point.number, cwd=project)
    [checked] = json.loads(process.stdout)["checks"]
    held = json.loads(process.stdout)["stripped"]["instruction_tokens"]
    assert (
        checked["candidate"]["instruction_tokens"] == held + frontier.edits[point.edits[0]].tokens
    )
