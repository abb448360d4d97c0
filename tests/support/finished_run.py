"""A finished run on a real server's source, which tests share. The agent is simulated."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support import fork_server, shop
from tests.support.loopback_model import LoopbackModel, Say
from tests.support.projects import json_of, stripback

MARKUP = '<img src=x onerror="document.title=1"></textarea></pre> [a](b) | @all'


SOURCE = (Path(__file__).with_name("shop_server.py")).read_text()


UNSOLVED = [{"id": f"lost-{n}", "question": f"Who has order {n}?", "answer": "Z"} for n in (7, 8)]


def write_source_shop(folder, model, markup=""):
    (folder / "server.py").write_text(SOURCE.replace("Be concise.", markup.replace('"', "'")))
    (folder / "results.json").write_text(json.dumps(shop.RESULTS))
    idea = shop.DEPOT_IDEA.replace("when:", f"author: {json.dumps(f'Logistics {markup}')}\nwhen:")
    shop.write_shop(
        folder,
        model,
        servers={"shop": {"command": fork_server.python("server.py")}},
        cases=shop.CASES + UNSOLVED,
        ideas={"depot": idea + markup},
    )


@pytest.fixture(scope="session")
def finished_shop(tmp_path_factory):
    def brain(seen):
        said = shop.agent(seen)
        return said if said.calls else Say(f"{said.text} {MARKUP.replace('1', '')}")

    folder, model = tmp_path_factory.mktemp("shop"), LoopbackModel(brain)
    write_source_shop(folder, model, MARKUP)
    assert shop.kept(json_of(stripback("run", "--json", "--out", "runs/first", cwd=folder)))
    yield folder
    model.close()


@pytest.fixture
def shop_copy(finished_shop, tmp_path):
    return shutil.copytree(finished_shop, tmp_path / "shop_copy")


def descriptions(shop_copy):
    script = "import server, asyncio, json; tools = asyncio.run(server.server.list_tools()); "
    script += "print(json.dumps({t.name: t.description for t in tools}))"
    (shop_copy / "listing.py").write_text(script)
    return json.loads(subprocess.check_output(fork_server.python(shop_copy / "listing.py")))
