"""The Berkeley Function Calling Leaderboard as a file of cases."""

import json

from optimizer.config import EvalConfig
from optimizer.evals.loading import check_expected_tools, read_eval_files
from optimizer.evals.scorers.expected_calls import attempted
from optimizer.servers.tool_file import read_tool_file
from optimizer.trace import Call
from tests.support.projects import public_data


def test_the_leaderboard_is_its_own_tool_file_and_is_scored_by_its_key():
    path = public_data("evals") / "bfcl_multiple.jsonl"
    cases = read_eval_files(EvalConfig(cases=path)).cases
    tools = {tool["name"]: tool for tool in read_tool_file(path).tools}
    check_expected_tools(cases, tools, path)
    assert {tool["inputSchema"]["type"] for tool in tools.values()} == {"object"}
    entries = map(json.loads, path.read_text().splitlines())
    for case, entry in zip(cases, entries, strict=True):
        shown = [tools[name]["description"] for name in case.offered]
        assert shown == [function["description"] for function in entry["function"]]
        assert attempted(case.calls, case.expected)

    def passes(number, **arguments):
        return attempted(cases[number].calls, [Call(cases[number].calls[0].tool, arguments)])

    assert passes(0, side1=5, side2=4, side3=3, get_area=True)
    assert not passes(0, side1=5, side2=4, side3=3, get_area=False)
    assert not passes(0, side1=5, side2=4)
    assert passes(
        8, location="san diego", propertyType="villa", bedrooms=3, budget={"min": 3e5, "max": 4e5}
    )
