"""The audit, the formats and the limits on real servers' results. No model takes part."""

import asyncio
import json
import os
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from tokenizers import Tokenizer

from benchmarks.real_servers import RealServer, install
from optimizer.audit.input_files import read_log
from optimizer.audit.rule import Sample
from optimizer.config import load_config
from optimizer.report.markdown_escaping import table
from optimizer.servers.toolbox import open_toolbox
from optimizer.shaping.registry import read_action
from optimizer.shaping.result_formats import Format
from optimizer.shaping.shaper import Shaper
from optimizer.shaping.tool_result import ToolResult
from tests.support.projects import json_of, stripback, tool, write_project

TOKENIZER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"

Count = Callable[[str], int]


def report(data: Path, out: Path) -> None:
    out, log = out.resolve(), (data / "traces/tau_gpt-4o-airline.json").resolve()
    samples: dict[str, list[Sample]] = defaultdict(list)
    findings: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for name, server in install(out, data).items():
        (folder := out / name).mkdir(exist_ok=True)
        config = write_project(folder, servers={"main": server.table})
        calls = (json.dumps({"tool": t, "arguments": a}) for t, a in server.calls)
        (folder / "calls.jsonl").write_text("\n".join(calls))
        findings[server.kind] += _audit(folder, "--calls", "calls.jsonl", "--probe")
        samples[server.kind] += asyncio.run(_results(config, server))
    findings["tau-bench"], samples["tau-bench"] = _audit(out, "--logs", log), read_log(log)
    (out / "findings.json").write_text(json.dumps(findings, indent=2))
    print(table(["source", "rule", "tools"], _by_rule(findings)), end="\n\n")

    tokenizer = Tokenizer.from_pretrained(TOKENIZER).compile()

    def count(text: str) -> int:
        return len(tokenizer.encode(text).ids)

    print(f"Tokens of {TOKENIZER}.\n")
    rows = (_savings(name, found, count) for name, found in samples.items())
    print(table(["source", "results with data", "tokens", *get_args(Format)], rows), end="\n\n")
    print(
        table(["largest result", "edit", "tokens", "saved", "reachable"], _listings(samples, count))
    )


def _audit(folder: Path, *arguments: object) -> list[dict[str, Any]]:
    process = stripback("audit", *arguments, "--json", cwd=folder, PATH=os.environ["PATH"])
    return json_of(process)["findings"]


async def _results(config: Path, server: RealServer) -> list[Sample]:
    async with open_toolbox(load_config(config)) as toolbox:
        return [Sample(t, a, await toolbox.send(t, a)) for t, a in server.calls]


def _by_rule(findings: dict[str, list[dict[str, Any]]]) -> Iterator[list[str]]:
    for source, found in findings.items():
        for rule in dict.fromkeys(one["rule"] for one in found):
            yield [source, rule, ", ".join(sorted({f["tool"] for f in found if f["rule"] == rule}))]


def _through(edit: dict[str, Any], sample: Sample, **arguments: Any) -> ToolResult:
    async def stored(*_: object) -> ToolResult:
        return sample.output

    shaper = Shaper([tool("t")], [("t", read_action(edit))], ["t"])
    return asyncio.run(shaper.call("t", arguments, stored))


def _savings(source: str, samples: Sequence[Sample], count: Count) -> list[str]:
    """The mean over results, so that the largest does not speak for all."""
    sizes = [
        (sample, count(sample.text)) for sample in samples if sample.data and not sample.failed
    ]
    row = [source, f"{len(sizes)} of {len(samples)}", f"{sum(size for _, size in sizes):,}"]
    for name in get_args(Format):
        edit = {"kind": "format", "format": name}
        saved = [1 - count(_through(edit, sample).shown) / size for sample, size in sizes]
        row.append(f"{sum(saved) / len(saved):.0%}" if saved else "")
    return row


def _listings(samples: dict[str, list[Sample]], count: Count) -> Iterator[list[str]]:
    limit, disclose = {"kind": "limit", "tokens": 1000}, {"kind": "disclose"}
    for source, edit in [("filesystem", disclose), ("sqlite", limit), ("git", limit)]:
        sample = max(samples[source], key=lambda one: one.tokens)
        before, after = count(sample.text), count(_through(edit, sample).shown)
        if edit is disclose:
            whole = _by_branches(edit, sample, "") == sample.data
        else:
            pages = list(_pages(edit, sample))
            joined = (
                [r for page in pages for r in json.loads(page)] if sample.data else "".join(pages)
            )
            whole = joined == (sample.data or sample.text)
        sizes = [f"{before:,} to {after:,}", f"{1 - after / before:.1%}"]
        yield [f"{source} `{sample.tool}`", edit["kind"], *sizes, "all" if whole else "NOT ALL"]


def _pages(edit: dict[str, Any], sample: Sample) -> Iterator[str]:
    arguments: dict[str, Any] | None = {}
    while arguments is not None:
        page, note = _through(edit, sample, **arguments).texts
        yield page
        rest = re.search(r"skip=(\d+)", note)
        arguments = {"skip": rest[1]} if rest else None


def _by_branches(edit: dict[str, Any], sample: Sample, branch: str) -> Any:
    """The whole tree, put together from overviews as an agent would ask for them."""
    shown = json.loads(_through(edit, sample, branch=branch).texts[0])
    entries = shown if isinstance(shown, list) else shown["children"]
    for entry in entries:
        if isinstance(entry.get("children"), str):
            entry["children"] = _by_branches(edit, sample, f"{branch}/{entry['name']}")
    return entries
