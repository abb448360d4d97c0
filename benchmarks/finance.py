"""What the two servers of `examples/finance` send, and the loop on them with a simulated agent."""

import asyncio
import json
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import closing
from pathlib import Path
from statistics import median

from tokenizers import Tokenizer

from benchmarks.results import TOKENIZER
from examples.finance.warehouse.schema import DATABASES
from optimizer.config import load_config
from optimizer.models.provider_tools import ProviderTools
from optimizer.report.markdown_escaping import table
from optimizer.runtime.project import open_project
from tests.support import finance_agent
from tests.support.loopback_model import LoopbackModel
from tests.support.projects import json_of, stripback

LOANS = {"realm": "tamarack", "entity": "loans"}
LOAN_GROUPS = ("main", "terms", "funding", "collateral")
WHOLE_TABLE = "SELECT * FROM tamarack.loans"

Call = tuple[str, dict[str, object]]
Task = list[Call]
"""The calls that it takes to learn one thing."""


def _queries(*statements: str) -> tuple[list[Task], list[Task]]:
    return (
        [[("run_probe", {"probe": sql})] for sql in statements],
        [[("run_sql", {"sqlite_select": sql})] for sql in statements],
    )


TASKS: dict[str, tuple[list[Task], list[Task]]] = {
    "One firm's tables": (
        [[("list_entities", {"realm": name})] for name in DATABASES],
        [[("get_schema", {"database": name})] for name in DATABASES],
    ),
    "One firm's whole schema": (
        [[("get_atlas", {"realm": name})] for name in DATABASES],
        [[("get_schema", {"database": name, "include_columns": True})] for name in DATABASES],
    ),
    "The columns of `loans`": (
        [
            [
                ("describe_entity", LOANS),
                *(("describe_facet", LOANS | {"facet": group}) for group in LOAN_GROUPS),
            ]
        ],
        [[("get_columns", {"table": "loans"})]],
    ),
    "A gold query's result": _queries(*(case["gold_sql"] for case in finance_agent.CASES)),
    "20 rows of five columns": _queries(
        "SELECT number, product, status, terms_amount, terms_date FROM tamarack.loans LIMIT 20"
    ),
    f"`{WHOLE_TABLE}`": _queries(WHOLE_TABLE),
}


def report() -> None:
    tokenizer = Tokenizer.from_pretrained(TOKENIZER).compile()

    def count(text: str) -> int:
        return len(tokenizer.encode(text).ids)

    os.environ["PATH"] = finance_agent.PATH  # The configs start `python`.
    old, new = (
        asyncio.run(_sizes(finance_agent.EXAMPLE / name, side, count))
        for side, name in enumerate(["stripback.toml", "after.toml"])
    )
    rows = (
        [what, f"{old[what]:,.0f}", f"{new[what]:,.0f}", f"{1 - new[what] / old[what]:.0%}"]
        for what in old
    )
    print(f"Tokens of {TOKENIZER}. Of several results, the median.\n")
    print(table(["sent", "before", "after", "saved"], rows), end="\n\n")
    print(*_simulated_run(), sep="\n\n")


async def _sizes(config: Path, side: int, count: Callable[[str], int]) -> dict[str, float]:
    async with open_project(load_config(config)) as project:

        async def size(tool: str, arguments: dict[str, object]) -> int:
            if (output := await project.toolbox.send(tool, arguments)).is_error:
                raise RuntimeError(f"{tool} failed: {output.shown}")
            return count(output.shown)

        surface = project.outline.surface
        tools = [function.fields() for function in ProviderTools(surface.tools).functions]
        sizes: dict[str, float] = {
            "The tool list": count(json.dumps(tools, separators=(",", ":"))),
            "System prompt and server instructions": count(
                surface.system_prompt + surface.instructions
            ),
        }
        for what, sides in TASKS.items():
            each = [sum([await size(*call) for call in task]) for task in sides[side]]
            sizes[what] = median(each)
        return sizes


def _simulated_run() -> Iterator[str]:
    model = LoopbackModel(finance_agent.agent)
    with closing(model), tempfile.TemporaryDirectory() as scratch:
        agents = {"simulated": finance_agent.builtin_agent(model)}
        folder = finance_agent.copy_example(Path(scratch, "finance"), finance_agent.CASES, agents)
        result = json_of(stripback("run", "--json", cwd=folder, PATH=finance_agent.PATH))
    kept = ", ".join(edit["origin"] for edit in result["kept"])
    yield f"With the simulated agent, {result['spent']['rollouts']} rollouts keep: {kept}."
    rows = (
        [name, f"{result[name]['score']:.0%}", f"${result[name]['cost_usd']:.3f}"]
        for name in ("original", "stripped", "optimized")
    )
    yield table(["simulated", "score", "cost a task"], rows)
