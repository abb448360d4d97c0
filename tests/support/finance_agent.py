"""A simulated analyst for `examples/finance`, and a copy of the example that is set up for it.

It cannot write SQL. It sends a case's gold SQL if what it has read lets it avoid the trap, and else
the trap's SQL. Its reply is the last result. So its scores show that the parts work together, and
say nothing about a real model.
"""

import os
import re
import shutil
import sys
import tomllib
from pathlib import Path

from examples.finance.warehouse.gold import read_cases
from examples.finance.warehouse.schema import model
from tests.support.loopback_model import Say
from tests.support.projects import CHECKOUT, write_project

EXAMPLE = CHECKOUT / "examples" / "finance"
CASES = read_cases()
PATH = os.pathsep.join([str(Path(sys.executable).parent), os.defpath])
_BY_QUESTION = {case["question"]: case for case in CASES}
_ATLAS_FIRST = re.compile("loading the Atlas|Call this tool first|read the whole schema")


def agent(seen):
    case, done = _BY_QUESTION[seen.question], len(seen.results)
    tools = {tool["name"].split("__")[-1]: tool["parameters"] for tool in seen.tools}
    if not (runner := next((name for name in ("run_sql", "run_probe") if name in tools), None)):
        return Say("I have no way to query the books.")
    [parameter] = tools[runner]["required"]
    calls = _lookups(case, tools, seen)
    if "sql" not in f"{runner} {seen.told}".lower():  # Only a failure tells it what a Probe is.
        calls.append((runner, {parameter: seen.question}))
    first = _sql(case, seen.told + "".join(seen.results[: len(calls)]))
    calls.append((runner, {parameter: first}))
    # A hint in the result may change its mind.
    if (second := _sql(case, seen.told + "".join(seen.results[: len(calls)]))) != first:
        calls.append((runner, {parameter: second}))
    return Say(calls=[calls[done]]) if done < len(calls) else Say(seen.results[-1])


def columns_in(case, key):
    words, tables = set(re.findall(r"\w+", case[key])), model(case["database"]).tables
    return [
        c for name in tables if name in words for c in tables[name].columns if c.sql_name in words
    ]


def overlooked(case):
    """The columns that the gold SQL needs and the trap's does not."""
    trapped = {column.sql_name for column in columns_in(case, "trap_sql")}
    return {c.sql_name for c in columns_in(case, "gold_sql") if c.group != "main"} - trapped


def _lookups(case, tools, seen):
    database, calls = case["database"], []
    if "get_schema" in tools:
        return [("get_schema", {"database": database, "include_columns": True})]
    if "get_atlas" in tools and _ATLAS_FIRST.search(seen.told):
        calls.append(("get_atlas", {"realm": database}))
    wanted = _obvious_column(case)
    if "find_datapoints" in tools and not (calls and wanted.sql_name in "".join(seen.results[:1])):
        calls.append(("find_datapoints", {"realm": database, "term": wanted.name}))
    return calls


def _obvious_column(case):
    """The one that the question seems to be about."""
    gold = columns_in(case, "gold_sql")
    decoys = [c for c in columns_in(case, "trap_sql") if c not in gold] if "trap" in case else []
    return (decoys or gold)[-1]


def _sql(case, read):
    if "trap" not in case:
        return case["gold_sql"]
    if case["trap"] != "overlap":
        needed = overlooked(case)
    else:
        needed = {
            "transfer_reference once" if ".payments" in case["gold_sql"] else "overlap in time"
        }
    return case["gold_sql" if all(words in read for words in needed) else "trap_sql"]


def copy_example(folder, cases, agents, trials=3):
    """With these cases, and these agents in place of the two hosted ones."""
    shutil.copytree(EXAMPLE, folder, ignore=shutil.ignore_patterns("runs", "__pycache__"))
    for name in ("after.toml", "stripback.toml"):
        tables = tomllib.loads((EXAMPLE / name).read_text())
        tables |= {"agents": agents, "eval": {"trials": trials}}
        write_project(folder, cases, **tables).rename(folder / name)
    return folder


def builtin_agent(loopback):
    """Its money is made up, at a usual price for a large model."""
    return loopback.table("openai") | {"price": {"input": 5, "output": 30, "cache_read": 0.5}}
