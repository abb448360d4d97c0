"""The checks for a pull request, with a simulated agent on loopback."""

import json

import pytest

from tests.support import shop
from tests.support.projects import json_of, stdio_server, stripback


def edited(old, new):
    return json.loads(json.dumps(shop.SPEC).replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "verdict", "score"),
    [
        (f" {shop.CENTS}", "", "regressed", -0.25),
        (" Invoices are issued monthly.", "", "improved", 0),
        ("monthly", "monthly", "unchanged", 0),
    ],
)
def test_two_configs_get_a_runs_verdict(tmp_path, serve, old, new, verdict, score):
    model = serve(shop.agent)
    for name, spec in [("old", shop.SPEC), ("new", edited(old, new))]:
        (folder := tmp_path / name).mkdir()
        shop.write_shop(
            folder, model, servers={"shop": stdio_server(folder, spec, "own")}, **shop.SMALL
        )

    found = json_of(stripback("compare", "old", "new", "--json", cwd=tmp_path), int(score < 0))

    assert (found["verdict"], found["change"]["score"]) == (verdict, score)
    assert (found["cost_change"] < 0) == (old != new)
    assert len(found["worse"]) == (4 if score else 0)
    assert found["spent"]["rollouts"] == sum(not seen.results for seen in model.requests)


def test_a_tool_file_gives_the_text_and_the_configs_server_answers(tmp_path, serve):
    shop.write_shop(tmp_path, serve(shop.agent), **shop.SMALL)
    (tmp_path / "before.json").write_text(json.dumps(edited(shop.PADDING, "")))
    process = stripback("compare", "before.json", "stripback.toml", cwd=tmp_path)
    assert process.returncode == 0
    assert "score +25.0 points" in process.stdout


def test_text_that_has_outgrown_its_allowance_fails(tmp_path, serve):
    shop.write_shop(tmp_path, serve(shop.agent))
    tokens = json_of(stripback("strip", "--json", cwd=tmp_path))["tokens_saved"]
    assert stripback("strip", "--max-tokens", tokens, cwd=tmp_path).returncode == 0
    process = stripback("strip", "--max-tokens", tokens - 1, cwd=tmp_path)
    assert (process.returncode, f"has {tokens} tokens, over" in process.stderr) == (1, True)
