"""Stripback, GEPA and the plain recipe in the same planted worlds."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from statistics import fmean

from benchmarks.agent import PRICE, SimulatedAgent
from benchmarks.peers import Proposals, plain, with_gepa
from benchmarks.scoring import Marks, mark, recovered, run_stripback
from benchmarks.worlds import World, plant
from optimizer.review.markup import table
from optimizer.search.outcome import Problem
from optimizer.evaluation.trials import Trials

# The plain recipe's rollouts grow with the square, to 450,000 a run for 550 cases. So a larger
# world than this goes without it, and GEPA enters it on every tenth seed.
MANY_CASES = 100


@dataclass
class Entry:
    """One world and one seed."""

    ours: Marks
    peers: dict[str, Marks]
    ranked_first: list[bool]


def report(names: Sequence[str], seeds: range, peers: bool) -> None:
    with ProcessPoolExecutor() as pool:
        found = {name: list(pool.map(partial(_enter, name, peers), seeds)) for name in names}
    ours = {name: [entry.ours for entry in entries] for name, entries in found.items()}
    print(f"Simulated agents, seeds {seeds.start} to {seeds.stop - 1} of each world.\n")
    _show(
        ["world", "recovered", "keeps a useless edit", "twist decided rightly"],
        ["search rollouts", "all rollouts", "falsely regressed", "intervals that hold"],
        rows=(_own_row(name, marks) for name, marks in ours.items()),
    )
    _show(
        ["world", "twist not kept, and a case of it named", "doubts a case that lost nothing"],
        ["dry-run range holds", "right sentence ranks first"],
        rows=(_warning_row(name, entries) for name, entries in found.items()),
    )
    purposes = {name: sum((Counter(m.purposes) for m in ours[name]), Counter()) for name in names}
    columns = [purpose for purpose, _ in sum(purposes.values(), Counter()).most_common()]
    _show(
        ["rollouts a run", *columns],
        rows=([n, *(f"{purposes[n][c] / len(seeds):.0f}" for c in columns)] for n in names),
    )
    if peers:
        _show(
            ["world", "method", "rollouts", "recovered", "keeps a useless edit"],
            ["useless tokens", "twist decided rightly"],
            rows=(row for name, entries in found.items() for row in _peer_rows(name, entries)),
        )


def _enter(name: str, peers: bool, seed: int) -> Entry:
    world = plant(name, seed)
    marks, _ = run_stripback(world)
    peers = peers and (len(world.cases) <= MANY_CASES or seed % 10 == 0)
    others = asyncio.run(_peers(world, marks.search_rollouts)) if peers else {}
    return Entry(marks, others, asyncio.run(_ranked_first(world)))


async def _proposals(world: World) -> tuple[Problem, Proposals]:
    problem = Problem(world.outline, world.cases, world.ideas)
    return problem, await Proposals.of(problem, Trials(SimulatedAgent(world), False), PRICE)


async def _peers(world: World, budget: int) -> dict[str, Marks]:
    agent, marks = SimulatedAgent(world), {}
    for name, times in [("GEPA", 1), ("GEPA, 5 times", 5)]:
        problem, proposals = await _proposals(world)
        shipped, rollouts = await with_gepa(world.cases, agent, proposals, times * budget)
        marks[name] = mark(world, proposals.stripped, shipped, rollouts)
    if len(world.cases) <= MANY_CASES:
        marks["plain"] = mark(world, proposals.stripped, *await plain(problem, agent, proposals))
    return marks


async def _ranked_first(world: World) -> list[bool]:
    """For each cluster of cases that lack a sentence: whether the ranking starts with it."""
    _, proposals = await _proposals(world)
    trials, first = Trials(SimulatedAgent(world), False), []
    for effect in world.effects:
        cases = [case for case in world.cases if case.id in effect.cases]
        if effect.rate_without < 1:
            failed = [
                r for r in await trials.run(proposals.stripped, cases, "rank") if not r.passed
            ]
            rankings = await proposals.rankings(failed)
            first += [ranking[0].text in effect.texts for ranking in rankings if ranking]
    return first


def _own_row(name: str, marks: Sequence[Marks]) -> list[str]:
    return [
        name,
        _recovered(marks),
        _share(m.useless_edits > 0 for m in marks),
        _share(m.subject_right for m in marks),
        f"{fmean(m.search_rollouts for m in marks):,.0f}",
        f"{fmean(m.rollouts for m in marks):,.0f}",
        _share(m.regressed for m in marks if m.nothing_lost),
        _share((held for m in marks for held in m.intervals), digits=1),
    ]


def _warning_row(name: str, entries: Sequence[Entry]) -> list[str]:
    return [
        name,
        _share(e.ours.warned for e in entries if e.ours.subject_right is not None),
        _share(e.ours.false_doubt for e in entries),
        _share(e.ours.as_forecast for e in entries),
        _share(first for e in entries for first in e.ranked_first),
    ]


def _peer_rows(name: str, entries: Sequence[Entry]) -> Iterable[list[str]]:
    methods: dict[str, list[Marks]] = defaultdict(list)
    for entry in entries:
        for method, found in (
            {"Stripback": entry.ours, **entry.peers}.items() if entry.peers else ()
        ):
            methods[method].append(found)
    for method, marks in methods.items():
        yield [
            name,
            method,
            f"{fmean(m.rollouts for m in marks):,.0f}",
            _recovered(marks),
            _share(m.useless_edits > 0 for m in marks),
            f"{fmean(m.useless_tokens for m in marks):,.1f}",
            _share(m.subject_right for m in marks),
        ]


def _recovered(marks: Sequence[Marks]) -> str:
    return f"{recovered(marks):.1%}" if any(m.lost for m in marks) else ""


def _share(flags: Iterable[bool | None], digits: int = 0) -> str:
    known = [flag for flag in flags if flag is not None]
    return f"{fmean(known):.{digits}%}" if known else ""


def _show(*header: list[str], rows: Iterable[list[str]]) -> None:
    print(table([cell for part in header for cell in part], rows), end="\n\n", flush=True)
