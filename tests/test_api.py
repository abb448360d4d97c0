"""The Python API. The agent is a plain function, so no model is needed."""

import asyncio
import json
import logging
import runpy
import shutil
import subprocess
import sys

import pytest

import optimizer
from tests.support.projects import environment, write_project

RULE = "Order numbers have six digits."
APP = f'''
import re


def get_order(number: str) -> str:
    """Looks up one order. {RULE} Lookups are fast."""
    return f"van{{int(number)}}" if len(number) == 6 else "not found"


async def list_orders() -> list[dict]:
    """Lists the orders."""
    return [{{"order_number": n, "courier_name": f"bike{{n}}"}} for n in range(40)]


TOOLS = [get_order, list_orders]


def answer(task):
    order, listing = task.tools
    number = re.search(r"\\d+", task.question)[0]
    if "bike" in task.question:
        result = listing.call_sync({{}})
        said = f"bike{{number}}" if f"bike{{number}}" in result else "Nobody."
    else:
        digits = 6 * ("six" in order.description)
        result = said = order.call_sync({{"number": number.zfill(digits)}})
    size = 200 + len(task.prompt + order.description + listing.description) // 4
    sizes = [size, size + len(result) // 4]
    usage = [{{"input_tokens": size, "output_tokens": 9}} for size in sizes]
    return {{"answer": said if "Be exact" in task.prompt else "No idea.", "usage": usage}}
'''
CASES = [
    {"id": f"{kind}{n}", "question": f"Which {kind} has order {n}?", "answer": f"{kind}{n}"}
    for kind in ("van", "bike")
    for n in range(6)
]


def project(folder, **tables):
    (folder / "app.py").write_text(APP)
    (folder / "prompt.md").write_text("Be kind. Be exact. Be quick.")
    return write_project(
        folder,
        CASES,
        {},
        servers={"app": {"python": "app.py:TOOLS", "read_only": ["get_order", "list_orders"]}},
        agent={"python": "app.py:answer", "system_prompt": "prompt.md"},
        eval={"trials": 1, "holdout": 0},
        search={"study_rollouts": 0, "protect": False},
        **tables,
    )


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")

    async def cell():
        """A notebook runs its cells inside an event loop."""
        return optimizer.run(project(folder), out=folder / "out")

    return asyncio.run(cell())


@pytest.fixture
def kept_text(finished):
    """Of get_order. Whether its opening is shown safe to drop depends on the search's seed."""
    text = json.loads((finished.folder / "tools.json").read_text())["tools"][0]["description"]
    assert text.removeprefix("Looks up one order. ") == RULE
    return text


@pytest.fixture
def functions(finished):
    return runpy.run_path(str(finished.folder.parent / "app.py"))["TOOLS"]


@pytest.fixture
def copied(finished, tmp_path):
    """All that an app needs of a run."""
    for name in ("result.json", "proxy.json"):
        shutil.copy(finished.folder / name, tmp_path)
    return tmp_path


def test_the_public_names_are_these():
    public = ["InputError", "Run", "Task", "Tool", "load", "run"]
    assert [getattr(optimizer, name).__name__ for name in optimizer.__all__] == public


def test_a_run_started_inside_an_event_loop_gives_its_stored_result(finished):
    assert finished.verdict == "improved"
    assert finished.result == json.loads((finished.folder / "result.json").read_text())


@pytest.mark.filterwarnings("error")
def test_loaded_functions_have_the_kept_text_and_edits(copied, functions, kept_text):
    run = optimizer.load(copied)
    order, listing = run.tools(functions)
    assert (run.prompt, order.description, listing.description) == (
        "Be exact.",
        kept_text,
        "list orders",
    )
    assert order.parameters["required"] == ["number"]
    assert order.call_sync('{"number": "000007"}') == "van7"
    table = asyncio.run(listing.call({}))
    assert table.count("courier_name") == 1 and "bike39" in table


def test_a_bad_call_is_text_for_the_model_inside_an_event_loop_too(finished, functions):
    async def cell():
        order, _ = finished.tools(functions)
        return [order.call_sync(given) for given in ("{oops", "[]", {})]

    broken, listed, empty = asyncio.run(cell())
    assert "not a JSON object" in broken and listed == broken
    assert "number" in empty and "required" in empty


def test_a_function_that_changed_or_is_new_stays_as_it_is_with_a_warning(
    finished, functions, kept_text
):
    def list_orders(day: str):
        """Lists a day's orders."""
        return [{"order_number": n} for n in range(3)]

    def cancel():
        """Cancels."""

    with pytest.warns(UserWarning) as warned:
        tools = finished.tools([functions[0], list_orders, cancel])
    assert [tool.description for tool in tools] == [kept_text, "Lists a day's orders.", "Cancels."]
    assert len(json.loads(tools[1].call_sync({"day": "Monday"}))) == 3
    said = [(str(one.message).partition(" since")[0], one.filename) for one in warned]
    assert said == [("list_orders has changed", __file__), ("cancel is new", __file__)]


@pytest.mark.parametrize(
    ("given", "said"),
    [({"other": lambda: 1}, "none of these"), ([], "none of these"), ([3], "not a function")],
)
def test_other_functions_are_refused(finished, given, said):
    with pytest.raises(optimizer.InputError, match=said):
        finished.tools(given)


def test_a_regressed_run_warns_when_it_is_shipped(finished, copied):
    proxy = json.loads((copied / "proxy.json").read_text())
    (copied / "proxy.json").write_text(json.dumps(proxy | {"verdict": "regressed"}))
    with pytest.warns(UserWarning, match="regressed"):
        assert optimizer.load(copied).prompt == "Be exact."


def test_a_run_out_of_budget_has_a_verdict_and_nothing_to_ship(tmp_path, functions, caplog):
    with caplog.at_level(logging.INFO, "stripback"):
        run = optimizer.run(project(tmp_path, budget={"rollouts": 3}))
    assert (run.verdict, run.folder.parent) == ("incomplete", tmp_path / "runs")
    assert "running the eval with the original text" in caplog.messages
    for ship in (lambda: run.prompt, lambda: optimizer.load(run.folder).tools(functions)):
        with pytest.raises(optimizer.InputError, match=r"incomplete.*Raise budget\.rollouts"):
            ship()


@pytest.mark.parametrize("name", ["result.json", "proxy.json"])
@pytest.mark.parametrize("content", [None, b"", b"[]", b"{}", b'{"format": 99}', b"\xff"])
def test_a_folder_that_holds_no_whole_run_is_bad_input(copied, name, content):
    (copied / name).unlink()
    if content is not None:
        (copied / name).write_bytes(content)
    with pytest.raises(optimizer.InputError, match=copied.name):
        optimizer.load(copied)


@pytest.mark.parametrize("start", [optimizer.run, optimizer.load])
@pytest.mark.parametrize("name", ["absent", "x" * 300])
def test_a_wrong_path_is_bad_input(tmp_path, start, name):
    with pytest.raises(optimizer.InputError, match=name[:50]):
        start(tmp_path / name)


def test_a_result_that_cannot_be_written_is_bad_input(tmp_path):
    (tmp_path / "out/report.md.partial").mkdir(parents=True)
    with pytest.raises(optimizer.InputError, match="cannot write the result"):
        optimizer.run(project(tmp_path, budget={"rollouts": 0}), out=tmp_path / "out")


def test_a_script_that_its_own_config_names_does_not_start_runs_without_end(tmp_path):
    config = project(tmp_path)
    (tmp_path / "app.py").write_text(f"{APP}\nimport optimizer\noptimizer.run({str(config)!r})")
    with pytest.raises(optimizer.InputError, match="Put it under if __name__"):
        optimizer.run(config)


def test_an_app_that_loads_a_run_imports_only_what_it_uses(copied):
    script = """
import sys, optimizer
def heavy(): print(*sorted({"pydantic", "mcp", "numpy", "optuna", "openai"} & sys.modules.keys()))
heavy()
run = optimizer.load(".")
run.prompt
heavy()
run.tools({"get_order": lambda: 1})
heavy()
"""
    command = [sys.executable, "-W", "ignore", "-c", script]
    said = subprocess.check_output(command, cwd=copied, env=environment(copied), text=True)
    assert said.splitlines() == ["", "pydantic", "mcp pydantic"]
