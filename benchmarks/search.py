"""Stripback and its peers in the same planted worlds."""

import asyncio
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial
from pathlib import Path
from statistics import fmean

from benchmarks import first_release
from benchmarks.peers import Contest, methods
from benchmarks.scoring import Marks, mark, run_stripback
from benchmarks.worlds import DIFFUSE, SHAPES, plant
from optimizer.report.markdown_escaping import table

# A world with more cases than this runs on a tenth of the seeds, and without the peers.
MANY_CASES = 100
_COLUMNS = ["changed", "ships a loss", "points lost", "text kept", "decided rightly"]
_COLUMNS += ["adds a useless idea", "rollouts"]


def report(names: Sequence[str], seeds: range, peer_seeds: int, pool: Executor) -> None:
    print(f"Simulated agents, seeds {seeds.start} to {seeds.stop - 1} of each world.\n")
    header = ["world", *_COLUMNS, "of them the search's", "CPU seconds", "dry run's range holds"]
    print(table(header, []), flush=True)
    ours: dict[str, list[Marks]] = {}
    for name in names:
        own = seeds[: -(-len(seeds) // 10)] if _is_large(name) else seeds
        ours[name] = [*pool.map(partial(_ours, name), own)]
        print(f"| {' | '.join([name, *_own_row(ours[name])])} |", flush=True)
    for name, marks in _together(ours).items():
        print(f"| {' | '.join([name, *_own_row(marks)])} |")
    purposes = {name: sum((Counter(m.purposes) for m in ours[name]), Counter()) for name in names}
    columns = [purpose for purpose, _ in sum(purposes.values(), Counter()).most_common()]
    rows = ([n, *(f"{purposes[n][c] / len(ours[n]):.0f}" for c in columns)] for n in names)
    print(f"\n{table(['rollouts a run', *columns], rows)}\n", flush=True)
    if peer_seeds:
        some = {name: marks[:peer_seeds] for name, marks in ours.items() if not _is_large(name)}
        _report_peers(some, seeds[:peer_seeds], pool)


def _report_peers(ours: Mapping[str, list[Marks]], seeds: range, pool: Executor) -> None:
    found: dict[str, dict[str, list[Marks]]] = defaultdict(lambda: defaultdict(list))
    with tempfile.TemporaryDirectory() as folder:
        first_release.check_out(Path(folder))
        earlier = pool.map(partial(first_release.marks_of, Path(folder), seeds=seeds), ours)
        found["Stripback"] |= ours
        found[f"Stripback at {first_release.COMMIT}"] |= zip(ours, earlier, strict=True)
    for name, marks in ours.items():
        for entry in pool.map(partial(_peers, name), seeds, (m.rollouts for m in marks)):
            for method, one in entry.items():
                found[method][name].append(one)
    for by_world in found.values():
        by_world |= _together(by_world) | {"all": [m for n in ours for m in by_world[n]]}
    rows = ([n, m, *_row(found[m][n])] for n in found["Stripback"] for m in found)
    print(f"Seeds {seeds.start} to {seeds.stop - 1}.\n")
    print(table(["world", "method", *_COLUMNS], rows), flush=True)


def _ours(name: str, seed: int) -> Marks:
    return run_stripback(plant(name, seed))[0]


def _peers(name: str, seed: int, our_rollouts: int) -> dict[str, Marks]:
    world = plant(name, seed)
    marks = {"keep the original": mark(world, None, 0)}
    for method, choose in methods(our_rollouts).items():
        contest = Contest(world)
        shipped = asyncio.run(choose(contest))
        is_changed = shipped.edits != world.outline.original.edits
        marks[method] = mark(world, shipped if is_changed else None, contest.trials.count)
    return marks


def _is_large(name: str) -> bool:
    return SHAPES[name].cases > MANY_CASES


def _together(by_world: Mapping[str, list[Marks]]) -> dict[str, list[Marks]]:
    diffuse = [marks for name in DIFFUSE for marks in by_world.get(name, ())]
    return {"diffuse together": diffuse} if diffuse else {}


def _row(marks: Sequence[Marks]) -> list[str]:
    return [
        _share(m.is_changed for m in marks),
        _share(m.ships_a_loss for m in marks),
        f"{100 * fmean(m.loss for m in marks):.2f}",
        f"{fmean(m.text for m in marks):.1%}",
        _share(m.subject_right for m in marks),
        _share(m.adds_in_vain for m in marks),
        f"{fmean(m.rollouts for m in marks):,.0f}",
    ]


def _own_row(marks: Sequence[Marks]) -> list[str]:
    return [
        *_row(marks),
        f"{fmean(m.search_rollouts for m in marks):,.0f}",
        f"{fmean(m.seconds for m in marks):.1f}",
        _share(m.as_forecast for m in marks),
    ]


def _share(flags: Iterable[bool | None]) -> str:
    known = [flag for flag in flags if flag is not None]
    return f"{fmean(known):.0%}" if known else ""
