"""The report, the review app and `apply`, on a real server's source. The agent is simulated."""

import json
import shutil
import subprocess
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

from optimizer.report.markdown import MAX_CHARACTERS, report
from optimizer.report.wording import economics
from optimizer.runs.folder import RunFolder
from optimizer.runs.result import Refused
from tests.support import fork_server, shop
from tests.support.browser import chromium, review_app
from tests.support.loopback_model import LoopbackModel, Say
from tests.support.projects import json_of, stripback

MARKUP = '<img src=x onerror="document.title=1"></textarea></pre> [a](b) | @all'
SOURCE = (Path(__file__).parents[1] / "support/shop_server.py").read_text()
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


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    def brain(seen):
        said = shop.agent(seen)
        return said if said.calls else Say(f"{said.text} {MARKUP.replace('1', '')}")

    folder, model = tmp_path_factory.mktemp("shop"), LoopbackModel(brain)
    write_source_shop(folder, model, MARKUP)
    assert shop.kept(json_of(stripback("run", "--json", "--out", "runs/first", cwd=folder)))
    yield folder
    model.close()


@pytest.fixture
def project(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "project")


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


def descriptions(project):
    script = "import server, asyncio, json; tools = asyncio.run(server.server.list_tools()); "
    script += "print(json.dumps({t.name: t.description for t in tools}))"
    (project / "listing.py").write_text(script)
    return json.loads(subprocess.check_output(fork_server.python(project / "listing.py")))


def test_a_reviewer_rejects_rewords_submits_measures_and_applies(project, browser):
    with review_app(project) as address, browser.new_page() as page:
        asked = []
        page.on("request", lambda request: asked.append(request.url))
        page.goto(address)
        expect(page.locator("h1")).to_contain_text("Improved")

        def change(text):
            return page.locator(".change", has=page.locator(".body", has_text=text))

        change(shop.PADDING).locator(".traces summary").first.click()
        parting = change(shop.PADDING).locator(".traces[open] .parting ~ .step")
        expect(parting.nth(0)).to_contain_text('{"number": "2')
        expect(parting.nth(1)).to_contain_text('{"number": "00002')

        change(shop.DEPOT).get_by_role("button", name="Reject").click()
        change(shop.CENTS).get_by_role("link", name="Reword").click()
        page.get_by_label("New wording").fill(f'{shop.CENTS} So `"$5"` is 500.')
        page.get_by_role("button", name="Save wording").click()
        expect(page.locator("#summary")).to_contain_text("never measured")

        page.get_by_role("link", name="Submit an idea").first.click()
        symptom = page.get_by_label("Symptom").input_value()
        page.get_by_label("Instruction").fill("Old orders are in the archive.")
        page.get_by_role("button", name="Submit idea").click()
        expect(page.get_by_role("status")).to_contain_text("old-orders-are-in-the.md")

        page.get_by_role("link", name="Runs").click()
        page.get_by_role("link", name="first").click()
        for button, said in [("Measure", "was measured"), ("Apply", "Applied: ")]:
            page.get_by_role("button", name=button).click()
            expect(page.locator("h1")).to_have_text("Done", timeout=120_000)
            page.get_by_role("link", name="Back to the run").click()
            expect(page.locator("#ship")).to_contain_text(said)

    assert all(url.startswith(address) for url in asked)
    assert "under the original too" in symptom
    assert symptom in (project / "ideas/old-orders-are-in-the.md").read_text()
    assert descriptions(project) == {
        "get_order": "get order",
        "get_invoice": f'{shop.CENTS} So `"$5"` is 500.',
        "get_stock": "Never share counts with customers.",
        "get_refund": "Shows a refund. Refunds take a week.",
    }


def test_markup_stays_text_on_every_page(project, browser):
    with review_app(project, "runs/first") as address, browser.new_page() as page:
        for url in [(project / "runs/first/report.html").as_uri(), address, f"{address}/ideas"]:
            page.goto(url)
            assert page.locator("img, script").count() == 0
            assert page.locator("main").text_content().count("</textarea></pre> [a](b)") >= 2
        page.goto(f"{address}/ideas?{httpx2.QueryParams(when=MARKUP, why=MARKUP)}")
        assert page.get_by_label("Symptom").input_value() == MARKUP
        assert page.get_by_label("Why").input_value() == MARKUP
    text = (project / "runs/first/report.md").read_text().partition("```diff")[0]
    assert "<img" in text
    assert not any("<img" in part for line in text.splitlines() for part in line.split("`")[::2])


def test_the_report_tells_held_text_apart_and_has_no_actions(finished, browser):
    with browser.new_page() as page:
        page.goto((finished / "runs/first/report.html").as_uri())
        kinds = set(page.locator(".change > .tag").all_text_contents())
        assert kinds == {"added", "kept", "dropped", "protected", "untested"}
        assert page.locator("form, button").count() == 0
        assert page.locator("svg .mark.kept").count() == 3
        expect(page.locator(".change.added")).to_contain_text("idea:depot by Logistics")


def test_the_app_refuses_other_sites_and_hosts(project):
    decided = (project / "runs/first/review.json").read_text()
    with review_app(project) as address, httpx2.Client(base_url=address, trust_env=False) as client:
        page = client.get("/").text
        token = page.partition('name="token" value="')[2].partition('"')[0]
        change = page.partition('value="reject ')[2].partition('"')[0]
        form, url = {"token": token, "decision": f"reject {change}"}, "/runs/first/decide"
        for headers in [
            {"Host": "example.test"},
            {"Host": "localhost.example.test:80"},
            {"Origin": "http://example.test"},
            {"Origin": "null"},
            {"Sec-Fetch-Site": "cross-site"},
            {"Sec-Fetch-Site": "same-site"},
        ]:
            assert client.get("/", headers=headers).status_code == 403
            assert client.post(url, data=form, headers=headers).status_code == 403
        assert client.post(url, data=form | {"token": "é"}).status_code == 403
        assert client.get("/runs/..%2F..").status_code == 404
        odd = client.post("/ideas", data={"token": token, "why": "Mine.", "tools": "get_stok"})
        assert odd.status_code == 400 and "get_stock&#34;?" in odd.text and "Mine." in odd.text
        assert (project / "runs/first/review.json").read_text() == decided
        assert client.post(url, data=form, headers={"Origin": address}).status_code == 303


def test_the_patch_file_applies_with_git(project):
    subprocess.run(["git", "apply", "runs/first/changes.patch"], cwd=project, check=True)
    shipped = json.loads((project / "runs/first/tools.json").read_text())["tools"]
    assert descriptions(project) == {tool["name"]: tool["description"] for tool in shipped}


def test_apply_refuses_a_file_that_has_changed(project):
    edited = (project / "server.py").read_text() + "# Mine.\n"
    (project / "server.py").write_text(edited)
    done = stripback("apply", "runs/first", cwd=project)
    assert done.returncode == 2 and "server.py has changed since the run" in done.stderr
    assert (project / "server.py").read_text() == edited


def start_with(project, script):
    (project / "start.py").write_text(script)
    config = project / "stripback.toml"
    table = config.read_text().replace('"server.py"]', '"start.py"], source = "server.py"')
    config.write_text(table)


@pytest.mark.parametrize(
    ("script", "said"),
    [
        ("server.remove_tool('get_refund'); server.run()", "tool:get_refund is not listed as it"),
        ("exit('No database.')", "No database"),
    ],
)
def test_apply_takes_it_back_when_the_server_lists_something_else(project, script, said):
    before = (project / "server.py").read_bytes()
    start_with(project, f"from server import server; {script}")
    done = stripback("apply", "runs/first", cwd=project)
    assert done.returncode == 2 and said in done.stderr and "left as it was" in done.stderr
    assert (project / "server.py").read_bytes() == before
    assert not RunFolder(project / "runs/first").review.applied


def test_apply_waits_for_a_build_and_then_verifies(project):
    start_with(project, (project / "server.py").read_text())
    done = stripback("apply", "runs/first", cwd=project)
    assert done.returncode == 3 and "Build or deploy" in done.stderr

    shutil.copy(project / "server.py", project / "start.py")
    done = stripback("apply", "runs/first", cwd=project)
    assert done.returncode == 0 and "The servers list them as they should" in done.stdout


def test_the_saving_and_the_payback_follow_from_the_costs(finished):
    result = RunFolder(finished / "runs/first").result
    result.original.cost_usd, result.optimized.cost_usd, result.spent.usd = 0.5, 0.25, 10
    assert [value for value, _ in economics(result)[:2]] == ["$250.00", "after 40 tasks"]
    result.optimized.cost_usd = 0.75
    assert economics(result)[0] == ("$250.00", "Added cost per 1,000 tasks")


def test_the_markdown_fits_a_pull_request(finished):
    run = RunFolder(finished / "runs/first")
    long = {"text": "word " * 900, "reason": "why " * 400, "ground": "cost", "cases": []}
    run.result.refused = [Refused(**run.result.kept[0].model_dump() | long)] * 300
    text = report(run, "- line\n" * 50_000)
    assert MAX_CHARACTERS / 4 < len(text) <= 65_536 and "280 more are in" in text
