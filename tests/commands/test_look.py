"""`stripback look`, with no key in the environment."""

import asyncio
import json
import shlex
import shutil

import pytest

from optimizer.commands.look import Traffic, look
from optimizer.config import load_config
from optimizer.report.look_wording import sections
from tests.support import fork_server, shop
from tests.support.projects import (
    CHECKOUT,
    KEYS,
    json_of,
    public_data,
    stripback,
    tool,
    write_project,
)

NO_KEYS = dict.fromkeys(KEYS)
PRICE = {"input": 2, "output": 8, "cache_read": 0.2}
RULE = "Never share a customer's address without their consent."


def command(folder, *arguments):
    return stripback("look", *arguments, cwd=folder, **NO_KEYS)


def looked(folder, tools=shop.TOOLS, model=None, **tables):
    (folder / "tools.json").write_text(json.dumps(tools))
    path = write_project(folder, servers={"main": {"tools": "tools.json"}}, **tables)
    return asyncio.run(look(load_config(path), Traffic(1_000_000, model)))


def cost_in_words(found):
    return " ".join(sections(found, everything=False)["What it costs"])


def test_it_counts_as_a_run_does_and_writes_nothing(shop_copy):
    result = json.loads((shop_copy / "runs/first/result.json").read_text())
    (shop_copy / "cases.jsonl").unlink()
    before = {*shop_copy.rglob("*")}

    found = json_of(command(shop_copy, "stripback.toml", "--json"))

    assert found["instruction_tokens"] == result["original"]["instruction_tokens"]
    assert found["instruction_tokens"] == sum(p["instruction_tokens"] for p in found["parts"])
    assert found["patchable"]["placed_texts"] == found["patchable"]["texts"] > 0
    assert {*shop_copy.rglob("*")} == before


def test_117_tools_fit_on_a_screen(tmp_path):
    shutil.copy(public_data("toolsets") / "github.json", tmp_path)
    lines = command(tmp_path, "--tools", "github.json").stdout.splitlines()
    assert lines[0].startswith("117 tools") and "--all" in lines[0]
    assert len(lines) <= 46 and max(map(len, lines)) <= 100
    assert "none of this text is known to be safe to remove" in " ".join(lines)


def test_all_lists_each_tool_and_their_text_stays_text(tmp_path):
    odd = "[red]Mind \x1b[2J the [/gap] :smile:"
    tools = [tool(f"tool{n}", odd) for n in range(20)] + [tool("[b]two\nlines\x07", odd)]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    shown = command(tmp_path, "--tools", "tools.json", "--all").stdout
    assert all(f"\ntool{n} " in shown for n in range(20))
    assert "[b]two lines\\x07" in shown and "[red]Mind \\x1b[2J the [/gap] :smile:" in shown


def test_the_next_command_for_an_agents_config_works(tmp_path):
    folder = shutil.copytree(CHECKOUT / "examples/tutorial", tmp_path / "shop")
    program, *args = fork_server.python("server.py")
    servers = {"my shop": {"command": program, "args": args}, "other": {"command": "absent"}}
    (folder / ".mcp.json").write_text(json.dumps({"mcpServers": servers}))
    options = ["--from", ".mcp.json", "--server", "my shop", "--model", "anthropic:claude-x"]

    found = json_of(command(folder, *options, "--json"))

    with_logs, without = (shlex.split(step["command"]) for step in found["next"])
    assert (found["tools"], without[:2]) == (3, ["stripback", "init"])
    assert (without[2:], with_logs[2:]) == (options, [*options, "--traces", "LOGS"])


@pytest.mark.parametrize("copies", [1, 10])
def test_a_warm_prompt_costs_less_only_above_the_cache_minimum(tmp_path, copies):
    tools = [one | {"name": f"{one['name']}{n}"} for one in shop.TOOLS for n in range(copies)]
    found = looked(tmp_path, tools, agent={"model": "anthropic:claude-x", "price": PRICE})
    cost, is_cached = found.cost, found.cost.tokens >= 1024

    assert is_cached == (copies > 1)
    assert cost.usd.cold == pytest.approx(2 * cost.tokens)
    assert cost.text_usd.warm == pytest.approx((0.2 if is_cached else 2) * cost.text_tokens)
    assert sum(part.usd.warm for part in found.parts) == pytest.approx(cost.usd.warm)
    assert ("No prompt under 1,024 tokens is cached" in cost_in_words(found)) != is_cached


def test_several_agents_are_priced_by_their_shares_unless_one_model_is_named(tmp_path):
    agents = {
        "small": {"model": "openai:a", "price": {"input": 1, "output": 1}, "share": 3},
        "large": {"model": "openai:b", "price": {"input": 5, "output": 5}},
    }
    mixed, one = (looked(tmp_path, model=name, agents=agents).cost for name in (None, "openai:b"))
    assert (mixed.usd.cold, one.usd.cold) == pytest.approx((2 * mixed.tokens, 5 * one.tokens))


@pytest.mark.parametrize(
    ("model", "said"), [("openai:unheard-of", "No price is known"), ("local:", "costs no money")]
)
def test_no_money_is_shown_without_a_price(tmp_path, model, said):
    found = looked(tmp_path, agent={"model": model})
    assert found.cost.usd is None and said in cost_in_words(found)
    assert "$" not in cost_in_words(found)


def test_rules_destructive_tools_and_pins_are_held_with_no_eval(tmp_path):
    erase = tool("erase", RULE) | {"annotations": {"destructiveHint": True}}
    tools = [tool("find", f"Finds an order. {RULE}"), erase, tool("count", "Counts articles.")]

    found = looked(tmp_path, tools, search={"pin": ["tool:count"]})
    unprotected = looked(tmp_path, tools, search={"protect": False})

    assert {(one.kind, *one.targets) for one in found.held if one.kind != "context"} == {
        ("rule", "tool:find"),
        ("destructive", "tool:erase"),
        ("pinned", "tool:count"),
    }
    assert (found.destructive_tools, unprotected.held) == (["erase"], [])


def test_the_next_command_follows_the_state_of_the_project(tmp_path, shop_copy):
    def commands(found):
        return [step.command.removeprefix("stripback ").rpartition(" ")[0] for step in found.next]

    agent = {"model": "openai:x"}
    empty = looked(tmp_path, agent=agent, cases=[])
    assert commands(empty) == ["run --dry-run", "cases draft"] and "traces" in empty.next[0].when
    assert commands(looked(tmp_path, agent=agent, cases=shop.CASES)) == ["run --dry-run"]
    (shop_copy / "runs").rename(tmp_path / "runs")
    assert commands(looked(tmp_path, agent=agent, cases=shop.CASES)) == ["check"]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "--tools FILE"),
        (["none.json"], "Put --tools before"),
        (["--tools", "none.json"], "none.json: it lists no tool"),
        (["--tools", "none.json", "--from", "none.json"], "only one of"),
        (["--tools", "none.json", "--model", "gpt"], '--model: write it as "provider:name"'),
    ],
)
def test_bad_input_gets_one_line(tmp_path, arguments, said):
    (tmp_path / "none.json").write_text("[]")
    done = command(tmp_path, *arguments)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert said in done.stderr


def test_a_pointer_to_another_tool_is_held_as_a_rule_and_makes_no_tool_destructive(tmp_path):
    tools = [tool("list_teams"), tool("get_team", team="Use list_teams to find the ID.")]
    found = looked(tmp_path, tools)
    assert ([one.kind for one in found.held], found.destructive_tools) == (["rule"], [])
