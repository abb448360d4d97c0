"""`local:` models: a tiny checkpoint, converted and run by the real llama.cpp."""

import asyncio
import json

import pytest

pytest.importorskip("xllamacpp", reason='the "local" extra is not installed')

import gguf
import numpy as np

from optimizer.config import load_config
from optimizer.errors import InputError
from optimizer.models.protocol import Function, Request, Step
from optimizer.models.providers.local import LocalModel, read_calls
from optimizer.models.providers.local_gguf_conversion import convert
from optimizer.models.role import Role
from optimizer.templates import Prompts
from optimizer.trace import Call
from tests.support.projects import json_of, stripback, tool, write_project
from tests.support.tiny_llama import HEADS, WIDTH, write_checkpoint

A, B = '{"name": "a", "arguments": {"x": 1}}', '{"name": "b"}'
READ_A, READ_B, FAULTY = ("a", {"x": 1}), ("b", {}), ("", None)


@pytest.mark.parametrize(
    ("written", "calls"),
    [
        ("It is 7.", []),
        ("<tool_call>[]</tool_call>", []),
        (f"Let me see. <tool_call>[{A}, {B}]</tool_call>", [READ_A, READ_B]),
        (f"<tool_call>\n{A}\n</tool_call>\n<tool_call>{B}", [READ_A, READ_B]),
        (f"<tool_call>{A},\n{B}</tool_call>", [READ_A, READ_B]),
        (f"<tool_call>[{A}]]</tool_call>", [READ_A]),
        ('<tool_call>{"name": "a", "arguments": "{\\"x\\": 1}"}', [READ_A]),
        ('<tool_call>{"name": "a", "parameters": {"x": 1}}', [READ_A]),
        ('<tool_call>{"name": "a", "arguments": [1]}', [("a", None)]),
        ('<tool_call>[{"name": "a", </tool_call>', [FAULTY]),
        ('<tool_call>[{"arguments": {}}, 3]</tool_call>', [FAULTY, FAULTY]),
        ("<tool_call>a(x=1)</tool_call>", [FAULTY]),
    ],
)
def test_calls_are_read_from_the_text(written, calls):
    assert [(call.name, call.arguments) for call in read_calls(written)] == calls


def load(folder, name, **settings):
    config = load_config(write_project(folder, agent={"model": f"local:{name}", **settings}))
    return LocalModel(Role("agent", config.agent, config), Prompts(), print)


def project(folder, name):
    (folder / "tools.json").write_text(json.dumps([tool("ping", "Pings.")]))
    cases = [
        {"id": n, "question": "Ping.", "calls": [{"tool": "ping", "arguments": {"n": n}}]}
        for n in (1, 2)
    ]
    agent = {"model": f"local:{name}", "max_turns": 2}
    servers = {"main": {"tools": "tools.json"}}
    write_project(folder, cases, servers=servers, agent=agent, eval={"trials": 1})


def test_a_checkpoint_is_converted_and_evaluated_without_a_key(tmp_path):
    write_checkpoint(tmp_path / "tiny")
    project(tmp_path, "tiny")

    done = stripback("eval", "--json", cwd=tmp_path, OPENAI_API_KEY=None, ANTHROPIC_API_KEY=None)

    result = json_of(done)
    assert (result["score"], result["errors"], result["failing"]) == (0.5, 0, ["2"])
    assert result["cost_usd"] is None
    assert "llama" not in done.stderr


def test_tools_and_results_take_up_context_until_it_runs_out(tmp_path):
    write_checkpoint(tmp_path / "tiny")
    model, functions = load(tmp_path, "tiny"), (Function("ping", "x" * 100, {}),)

    async def replies():
        plain = await model.reply(Request("Ping."))
        first = await model.reply(Request("Ping.", "", functions))
        steps = [Step(first, (Call("ping", {}, "y" * size),)) for size in (100, 9000)]
        later = [await model.reply(Request("Ping.", "", functions, (step,))) for step in steps]
        await model.close()
        return plain, first, *later

    plain, first, second, last = asyncio.run(replies())

    assert plain.usage.input + 100 < first.usage.input < second.usage.input - 100
    assert (first.calls[0].arguments, first.stopped_early) == ({"n": 1}, None)
    assert last.stopped_early == "out_of_context"


def test_conversion_keeps_the_weights_and_puts_rotary_pairs_side_by_side(tmp_path):
    weights = write_checkpoint(tmp_path / "tiny")
    convert(tmp_path / "tiny", tmp_path / "tiny.gguf")
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(tmp_path / "tiny.gguf").tensors}
    size = WIDTH // HEADS
    paired = [row for n in range(size // 2) for row in (n, n + size // 2)]
    orders = {"q": [*paired, *(size + row for row in paired)], "k": paired, "v": range(size)}
    for kind, order in orders.items():
        tensor = tensors[f"blk.0.attn_{kind}.weight"]
        original = weights[f"model.layers.0.self_attn.{kind}_proj.weight"].astype(np.float32)
        found = gguf.dequantize(tensor.data, tensor.tensor_type)
        np.testing.assert_allclose(found, original[list(order)], atol=1e-3)


@pytest.mark.parametrize("name", ["absent.gguf", "./a/b/absent.gguf", "models/small/absent.gguf"])
def test_a_missing_file_is_named_and_not_looked_for_on_the_hub(tmp_path, name):
    (tmp_path / "models").mkdir()
    with pytest.raises(InputError, match=r"agent\.model: there is no file .*absent\.gguf"):
        load(tmp_path, name)


def test_a_checkpoint_of_another_family_is_refused(tmp_path):
    write_checkpoint(tmp_path / "other", model_type="qwen3")
    with pytest.raises(
        InputError, match="only SmolLM and dense Granite 4 checkpoints are converted"
    ):
        load(tmp_path, "other")


def test_a_folder_that_is_no_checkpoint_is_refused(tmp_path):
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match=r"has no config\.json"):
        load(tmp_path, "empty")


@pytest.mark.parametrize("kept", [slice(10, None), slice(20_000)], ids=["no GGUF", "cut short"])
def test_a_file_that_cannot_be_loaded_gets_one_line(tmp_path, kept):
    write_checkpoint(tmp_path / "tiny")
    convert(tmp_path / "tiny", file := tmp_path / "bad.gguf")
    file.write_bytes(file.read_bytes()[kept])
    project(tmp_path, "bad.gguf")

    done = stripback("eval", cwd=tmp_path)

    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert "agent.model" in line and "bad.gguf" in line and "whole GGUF file" in line
