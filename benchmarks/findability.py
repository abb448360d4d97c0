"""`python -m benchmarks.findability`: the free check against the real binaries, and in a run."""

import argparse
import json
import os
import random
import re
import tempfile
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

os.environ.setdefault("OMP_NUM_THREADS", "1")

from benchmarks import ours
from benchmarks.agent import PRICE, SimulatedAgent
from benchmarks.worlds import Shape, World, plant
from optimizer.evals.cases import Case
from optimizer.evaluation.findability import Wanted, offer_of
from optimizer.report.markdown_escaping import table
from optimizer.rollouts.rollout import Rollout
from optimizer.search.findable_text import restore
from optimizer.search.problem import Problem
from optimizer.surface.edits import BARE, Candidate
from optimizer.surface.stripping import Outline
from optimizer.surface.surface import Surface, Tool, name_in_words
from optimizer.tool_search import claude_code
from optimizer.tool_search.queries import Query
from optimizer.tool_search.registry import CLIENTS, HARNESSES, harness_client
from optimizer.trace import Search
from tests.support.loopback_model import LoopbackModel, Say
from tests.support.projects import json_of, stripback, tool, write_project
from tests.support.real_searches import MODELS, hits_so_far, last_request, real_hits, searching

SERVER = "github"
_SMALL = Shape(cases=24, tools=6, sentences=24, matter=1)
_QUERIES_PER_TEXT, _CASES = 200, 10
INSTRUCTIONS = "Tools for repositories, issues and pull requests. Ask for small pages of results."
_SYNONYMS = {
    "get": "fetch",
    "list": "show all",
    "create": "open a new",
    "update": "change",
    "delete": "remove",
    "add": "attach",
    "search": "find",
    "repository": "repo",
    "issue": "ticket",
    "write": "edit",
    "read": "view",
}
_QUESTIONS = (
    "Can you {} in octo/hello-world?",
    "I'd like to {}, please. It's for PR #{n}.",
    "How do I {} for the v1.{n} release?",
)


def github_tools(data: Path) -> list[Tool]:
    return json.loads((data / "toolsets/github.json").read_text())["tools"]


def queries_for(tools: Iterable[Tool], luck: random.Random) -> list[tuple[str, str, str]]:
    """Returns the form, the query and the tool that it wants. Rules make them, and no model."""
    found = []
    for one in tools:
        name, said = one["name"], one["description"].split()
        words = name_in_words(name).split()
        other = " ".join(_SYNONYMS.get(word, word) for word in words)
        task = " ".join(said[: luck.randint(4, 10)]).rstrip(".").lower()
        forms = {
            "name in words": " ".join(words),
            "paraphrase": " ".join([other, *luck.sample(said, luck.randint(0, 2))]),
            "question": luck.choice(_QUESTIONS).format(task, n=luck.randint(1, 99)),
            "select:": f"select:{luck.choice(['', f'mcp__{SERVER}__'])}{name}",
            "+word": f"+{luck.choice(words)} {luck.choice(said)} {luck.choice(words)}",
        }
        found += ((form, query, name) for form, query in forms.items())
    return found


def texts_of(tools: Sequence[Tool], luck: random.Random) -> dict[str, Surface]:
    outline = Outline(Surface(tuple(tools), server_instructions={SERVER: INSTRUCTIONS}))
    half = Candidate(frozenset(edit for edit in outline.instructions if luck.random() < 0.5))
    sides = {"original": outline.original, "partly stripped": half, "stripped": BARE}
    return {name: outline.render(candidate) for name, candidate in sides.items()}


def agreement(
    harness: str, surface: Surface, queries: Sequence[tuple[str, str, str]], builtin_tools: bool
) -> list[tuple[bool, bool, bool, bool]]:
    """By query: whether its tool and its hits agree, with any order of ties and with ours."""
    tools, said = surface.tools, surface.instructions
    real = real_hits(harness, tools, [text for _, text, _ in queries], said, SERVER, builtin_tools)
    index, found = harness_client(harness, SERVER, builtin_tools).index(tools, said), []
    for (_, text, name), hits in zip(queries, real, strict=True):
        chances, own = index.chances(text), index.search(text)
        sure = {one for one, chance in chances.items() if chance == 1}
        fate = name in chances if name in hits else name not in sure
        same = sure <= {*hits} <= {*chances}
        found.append((fate, same, (name in own) == (name in hits), {*own} == {*hits}))
    return found


def report_agreement(data: Path, seed: int) -> None:
    luck, tools, rows = random.Random(seed), github_tools(data), []
    every, texts = queries_for(tools, luck), texts_of(tools, luck)
    asked = {text: luck.sample(every, _QUERIES_PER_TEXT) for text in texts}
    for harness, builtin_tools in ((h, on) for h in HARNESSES for on in (True, False)):
        groups = defaultdict(list)
        for text, surface in texts.items():
            found = agreement(harness, surface, asked[text], builtin_tools)
            for (form, _, _), one in zip(asked[text], found, strict=True):
                for group in ("all", *((text, form) if builtin_tools else ())):
                    groups[group].append(one)
        client = HARNESSES[harness].name + ", no built-in tools" * (not builtin_tools)
        rows += (
            [
                client,
                group,
                f"{len(found):,}",
                *(f"{fmean(c):.1%}" for c in zip(*found, strict=True)),
            ]
            for group, found in groups.items()
        )
    columns = ["tool found", "same hits", "tool found, ties fixed", "same hits, ties fixed"]
    print(table(["client", "queries", "number", *columns], rows))


def shipped_by_a_run(harness: str, tools: Sequence[Tool], folder: Path) -> dict[str, object]:
    """Runs the real command, and then asks the real binary for every tool, before and after.

    With `untested = "strip"`, nothing but the check keeps the text of most tools. The cases are
    questions that the stripped text would lose. The model also asks for each tool by its name,
    so that no score shows the loss.
    """
    needs = {f"I need this: {_need(one)}": one["name"] for one in tools}
    client, outline = harness_client(harness, SERVER), Outline(Surface(tuple(tools)))
    bare = outline.render(outline.extended(Candidate(), [])).tools
    whole, stripped = client.index(tools, ""), client.index(bare, "")
    asked = [q for q, name in needs.items() if whole.chances(q).get(name) == 1]
    asked = [q for q in asked if needs[q] not in stripped.chances(q)][:_CASES]

    def brain(seen):
        name = needs[seen.question]
        if not hits_so_far(seen):
            return searching(seen, [seen.question, name])
        return Say(calls=[(f"mcp__{SERVER}__{name}", {})])

    model = LoopbackModel(brain)
    (folder / "tools.json").write_text(json.dumps({"tools": tools}))
    settings = dict.fromkeys(["defer_tools", "builtin_tools", "deterministic"], True)
    write_project(
        folder,
        cases=[{"question": q, "calls": [{"tool": needs[q]}]} for q in asked],
        servers={SERVER: {"tools": "tools.json", "writes": "allow"}},
        agent=model.table(*MODELS[harness]) | {"harness": harness} | settings,
        search={"untested": "strip", "protect": False, "concurrency": 2},
    )
    try:
        result = json_of(stripback("run", "--json", "--out", "run", cwd=folder))
    finally:
        model.close()
    ships = json.loads((folder / "run/tools.json").read_text())["tools"]
    wanted = {name_in_words(one["name"]): one["name"] for one in tools}
    wanted |= {question: needs[question] for question in asked}

    def found(side: Sequence[Tool]) -> set[str]:
        hits = real_hits(harness, side, [*wanted], "", SERVER, True)
        return {query for query, one in zip(wanted, hits, strict=True) if wanted[query] in one}

    before = found(tools)
    return {
        "verdict": result["verdict"],
        "rollouts": result["spent"]["rollouts"],
        "tokens before": result["original"]["instruction_tokens"],
        "tokens after": result["optimized"]["instruction_tokens"],
        "held to be found": sum(e["tokens"] for e in result["held"] if e["reason"] == "findable"),
        "cases": len(asked),
        "found before": len(before),
        "lost with no text": len(before - found(bare)),
        "lost": sorted(before - found(ships)),
    }


def _need(one: Tool) -> str:
    return " ".join(one["description"].split()[-8:]).rstrip(".").lower()


def report_runs(data: Path) -> None:
    rows = {}
    for harness, client in HARNESSES.items():
        with tempfile.TemporaryDirectory() as folder:
            rows[client.name] = shipped_by_a_run(harness, github_tools(data), Path(folder))
    columns = ["client", *rows["Codex"]]
    print(table(columns, [[name, *map(str, row.values())] for name, row in rows.items()]))


class SearchingAgent(SimulatedAgent):
    """In one case it first searches for a word that only one sentence has.

    If that fails it asks for the tool by name, so no score or cost shows what the sentence does.
    """

    def __init__(self, world: World, case: str, word: str, text: str) -> None:
        super().__init__(world)
        self._case, self._word, self._text = case, word, text

    def attempt(self, candidate: Candidate, case: Case, luck: random.Random) -> Rollout:
        rollout, name = super().attempt(candidate, case, luck), self._world.tool_of[case.id]
        searches = [Search(name, (name,))]
        if case.id == self._case:
            is_found = self._text in self._read(candidate)[0]
            searches.insert(0, Search(self._word, (name,) * is_found))
        first, *later = rollout.trace.turns
        turns = (replace(first, searches=tuple(searches)), *later)
        return replace(rollout, trace=replace(rollout.trace, turns=turns))


def found_only(seed: int, is_checked: bool = True) -> tuple[ours.Run, str]:
    """Returns a run in a world where one sentence matters only for being found, and that one."""
    world, luck = plant("found", seed, _SMALL), random.Random(seed)
    case = luck.choice([name for name, rate in world.rates.items() if rate > 0.9])
    name, word = world.tool_of[case], "zanzibar"
    text, surface = f"It also covers {word} and the like.", world.outline.surface
    tools = tuple(
        one | {"description": f"{one.get('description', '')} {text}".strip()}
        if one["name"] == name
        else one
        for one in surface.tools
    )
    world.outline = Outline(replace(surface, tools=tools))
    client = [*(harness_client(one, "main") for one in HARNESSES), CLIENTS["local"]][seed % 3]
    problem = Problem(world.outline, world.cases, clients={"": client} if is_checked else {})
    return ours.run(problem, SearchingAgent(world, case, word, text), PRICE, seed=seed), text


def report_world(seeds: range) -> None:
    rows = []
    for is_checked, some in ((True, seeds), (False, seeds[:20])):
        counts = Counter[str]()
        for run, text in (found_only(seed, is_checked) for seed in some):
            is_kept = any(edit.text == text for edit in run.outcome.ships.edits)
            is_improved = run.outcome.verdict == "improved"
            counts.update(kept=is_kept, improved=is_improved, both=is_kept and is_improved)
            counts.update(rollouts=run.rollouts)
        figures = (counts["kept"], counts["improved"], counts["both"])
        check = "on" if is_checked else "off"
        rows.append([check, *map(str, [len(some), *figures, counts["rollouts"] // len(some)])])
    print(table(["check", "runs", "kept", "improved", "kept and improved", "rollouts"], rows))


def public_functions(data: Path) -> tuple[list[Tool], list[Query]]:
    def rows(name: str) -> list[dict]:
        return [*map(json.loads, (data / "evals" / name).read_text().splitlines())]

    cases, tools = rows("bfcl_multiple.jsonl"), {}
    for one in (function for case in cases for function in case["function"]):
        fields = {"description": one["description"], "inputSchema": one["parameters"]}
        tools.setdefault(one["name"], {"name": one["name"], **fields})
    return [*tools.values()], [
        Query(case["question"][0][0]["content"], next(iter(key["ground_truth"][0])), "question")
        for case, key in zip(cases, rows("bfcl_multiple_answers.jsonl"), strict=True)
    ]


def report_speed(data: Path) -> None:
    tools, questions = public_functions(data)
    outline, rows = Outline(Surface(tuple(tools))), []

    def offer(edits):
        return offer_of(outline, outline.extended(Candidate(), [*edits]))

    for client in (*(harness_client(one, "main") for one in HARNESSES), CLIENTS["local"]):
        began = time.process_time()
        wanted = Wanted.of(client, offer_of(outline, outline.original), questions)
        lost = wanted.compared_with(offer([]), True).lost
        checked = time.process_time()
        edits = restore([wanted], outline.instructions, offer).edits
        seconds = f"{checked - began:.1f}", f"{time.process_time() - checked:.1f}"
        left = wanted.compared_with(offer(edits), True).lost
        share = sum(edit.tokens for edit in edits) / outline.original.tokens
        rows.append([client.name, str(len(lost)), f"{share:.1%}", str(len(left)), *seconds])
    columns = ["lost when stripped", "text restored", "lost then", "s to check", "s to restore"]
    print(table([f"{len(tools)} tools", *columns], rows))


def write_builtin_words() -> None:
    """Observes which words find each of Claude Code's own deferred tools, and stores them."""

    def ask(tools: Sequence[Tool], queries: Sequence[str]):
        return last_request("claude-agent-sdk", tools, queries, builtin_tools=True)

    # Each of these words gives the rivals two points, and a built-in tool wins a tie with them.
    ladder = [f"q{number}q" for number in range(10)]
    rivals = [tool(f"z{number}z", " ".join(ladder)) for number in range(claude_code.HITS)]
    names = re.search(r"calling them:\n(.*?)\nmcp__", ask(rivals, ladder[:1]).system, re.S)[
        1
    ].split()
    loaded = {one["name"]: one for one in ask(rivals, [f"select:{','.join(names)}"]).tools}
    said = {n: {*re.findall(r"\w+", loaded[n]["description"].lower(), re.ASCII)} for n in names}
    words = sorted(set().union(*said.values(), name_in_words(" ".join(names)).split()))

    def beating_all_but_a_hint(word: str, name: str) -> str:
        by_name = 13 if word in name_in_words(name).split() else 8 * (word in name.lower())
        points = by_name + 2 * (word in said[name]) if by_name else 0
        return " ".join([word, *ladder[: points // 2 + 2]])

    queries = [*dict.fromkeys(beating_all_but_a_hint(w, name) for w in words for name in names)]
    hits = dict(zip(queries, hits_so_far(ask(rivals, queries)), strict=True))
    found = {
        name: {
            "description": " ".join(sorted(said[name])),
            "hint": " ".join(
                w for w in words if f"/{name}" in hits[beating_all_but_a_hint(w, name)]
            ),
        }
        for name in names
    }
    path = Path(claude_code.__file__).with_name(claude_code.BUILTIN_WORDS)
    path.write_text(json.dumps(found, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.findability", description=__doc__)
    parser.add_argument("part", choices=["agreement", "runs", "world", "speed", "builtin-words"])
    parser.add_argument("--seeds", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=100, help="Tune on 10000 and up.")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    options = parser.parse_args()
    first = options.first_seed
    {
        "agreement": lambda: report_agreement(options.data, first),
        "runs": lambda: report_runs(options.data),
        "world": lambda: report_world(range(first, first + options.seeds)),
        "speed": lambda: report_speed(options.data),
        "builtin-words": write_builtin_words,
    }[options.part]()


if __name__ == "__main__":
    main()
