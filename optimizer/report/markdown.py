"""`report.md`."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from optimizer.errors import one_line, some
from optimizer.report import review_status as standing
from optimizer.report import wording
from optimizer.report.caveats import caveats
from optimizer.report.markdown_escaping import code, prose, table, ticks
from optimizer.runs.folder import RunFolder
from optimizer.runs.result import Frontier, HeldText, Point, Result, Text

MAX_CHARACTERS = 60_000  # A pull request's description holds 65,536.
MAX_POINTS, MAX_DIFFERENCES, MAX_TEXT, MAX_HELD = 12, 4, 400, 25
_SIZES = ((50, 30_000), (20, 15_000), (5, 5_000), (0, 0))  # Rows a table, characters of the diff.


def report(run: RunFolder, diff: str) -> str:
    """As much as fits."""
    reports = (_report(run, diff, *size) for size in _SIZES)
    return next((one for one in reports if len(one) <= MAX_CHARACTERS), None) or _least(run.result)


def _least(result: Result) -> str:
    return f"# Stripback report\n\n{prose(wording.headline(result))}\n\nSee `report.html`.\n"


def _report(run: RunFolder, diff: str, most_rows: int, most_diff: int) -> str:
    result = run.result
    harness = "" if result.harness == "builtin" else f" (harness: {result.harness})"
    notes = [*caveats(result), standing.patch_sentence(run), *standing.leftovers(run)]
    parts = [
        "# Stripback report",
        prose(wording.headline(result)),
        (f"**{prose(standing.selection_sentence(run))}**" if run.is_altered else ""),
        table(["", *wording.COLUMNS], ([n, *cells] for n, cells in wording.rows(result).items())),
        _agents(result),
        " ".join(f"{label}: **{prose(value)}**." for value, label in wording.economics(result)),
        "\n".join(f"- {prose(one_line(caveat, 2000))}." for caveat in notes),
        f"Measured on {code(result.model)}{harness}: {wording.count(result.cases, 'case')}, "
        f"{wording.count(result.trials, 'trial')} each (one for stripped), seed {result.seed}. "
        "Instruction tokens are estimates; costs come from reported usage.",
        *_sections(run, most_rows),
        *_untested(result, 4 * most_rows),
        *(_frontier(result.frontier) if result.frontier else ()),
    ]
    if diff:
        parts += ["## Before and after", _fenced(diff, most_diff)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _agents(result: Result) -> str:
    if not (result.agents and result.change):
        return ""
    header = ["", *(f"{code(agent.name)}: {code(agent.model)}" for agent in result.agents)]
    return table(header, ([name, *cells] for name, cells in wording.agent_rows(result).items()))


def _sections(run: RunFolder, most_rows: int) -> Iterable[str]:
    result = run.result
    decided = [
        [code(c.edit.target), _cut(c.edit.text), standing.DECIDED[d.action], _cut(d.text)]
        for c in run.changes
        if (d := c.decision)
    ]
    unplaced = [
        [code(one.target), _cut(one.after) or "(nothing)", prose(one.reason)]
        for one in run.review.patch.unplaced
    ]
    kept = [
        [
            *_text(edit),
            code(edit.origin)
            + (f" by {code(edit.author)}" if edit.author else "")
            + (f", shortened from {' and '.join(map(code, edit.sources))}" if edit.sources else ""),
            _cases(edit.mended) + (f"; breaks {_cases(edit.harmed)}" if edit.harmed else ""),
            f"{100 * edit.gain:+.1f} points",
            f"{edit.cost_share:+.1%}",
            edit.evidence,
        ]
        for edit in result.kept
    ]
    refused = [[*_text(e), code(e.origin), prose(e.reason)] for e in result.refused]
    clusters = [[prose(found.symptom), _cases(found.cases)] for found in result.clusters]
    confused = [[code(row[0]), code(row[1]), *row[2:]] for row in wording.confusion_rows(result)]
    unseen = [[*_text(e), code(e.agent), "yes" if e.ships else "no"] for e in result.unseen]
    for title, header, rows in [
        ("Kept", ["target", "text", "origin", "fixes", "gain", "cost", "evidence"], kept),
        ("Decided in review", ["target", "text", "decision", "new wording"], decided),
        ("Left for a person", ["target", "should say", "why"], unplaced),
        ("Refused", ["target", "text", "origin", "why"], refused),
        ("Clusters", ["cluster", "cases"], clusters),
        ("Confused tools", ["expected", "called instead", *wording.SIDES], confused),
        ("Held outside the search", ["where", "why", "tokens", "text"], _held(result)),
        ("Never shown to the model", ["target", "text", "agent", "ships"], unseen),
    ]:
        if rows:
            yield f"## {title}"
            yield table(header, rows[:most_rows])
            if len(rows) > most_rows:
                yield f"{len(rows) - most_rows:,} more are in `report.html`."


def _held(result: Result) -> list[list[str]]:
    """Many are summed by tool, less the untested, which have their own section."""
    if len(result.held) <= MAX_HELD:
        return [
            [_text(one)[0], one.reason, f"{one.tokens:,}", _cut(one.text)] for one in result.held
        ]
    groups: dict[tuple[str, str], list[HeldText]] = defaultdict(list)
    for one in (one for one in result.held if one.reason != "untested"):
        kind, _, name = one.target.partition(":")
        groups[
            f"tool:{name.partition('.')[0]}" if kind == "param" else one.target, one.reason
        ].append(one)
    return [
        [
            code(owner),
            reason,
            f"{sum(one.tokens for one in held):,}",
            _cut(held[0].text) if len(held) == 1 else wording.count(len(held), "instruction"),
        ]
        for (owner, reason), held in groups.items()
    ]


def _untested(result: Result, most: int) -> Iterable[str]:
    if lists := wording.untested_lists(result):
        yield "## Left untested"
    for title, names in lists.items():
        yield f"**{title} ({len(names):,}):** {_cases(names, most)}."


def _frontier(frontier: Frontier) -> Iterable[str]:
    recommended = frontier.points[frontier.recommended - 1]

    def differences(point: Point) -> str:
        sides = [
            ("without", [n for n in recommended.edits if n not in point.edits]),
            ("with", [n for n in point.edits if n not in recommended.edits]),
        ]
        said = [
            f"{word} {code(one_line(edit.text, 60))}"
            + (" (unconfirmed)" if not edit.confirmed else "")
            for word, positions in sides
            for edit in (frontier.edits[n] for n in positions)
        ]
        more = f"; and {len(said) - MAX_DIFFERENCES} more" if len(said) > MAX_DIFFERENCES else ""
        return "; ".join(said[:MAX_DIFFERENCES]) + more or "**recommended**"

    nearest = sorted(frontier.points, key=lambda point: abs(point.number - recommended.number))
    yield "## Frontier"
    yield (
        "Predicted for the search cases, before any check. `stripback run --out DIR --point N` "
        "measures another point on fresh trials, and writes this folder anew for it."
    )
    yield table(
        ["point", "score", "cost a task", "latency", "instruction tokens", "edits"],
        (
            [
                str(point.number),
                f"{point.score:.0%}",
                wording.cost(point),
                f"{point.seconds:.1f} s",
                f"{point.instruction_tokens:,}",
                differences(point),
            ]
            for point in sorted(nearest[:MAX_POINTS], key=lambda point: point.number)
        ),
    )
    if len(nearest) > MAX_POINTS:
        yield f"{len(nearest) - MAX_POINTS:,} more are in `result.json`."


def _text(text: Text) -> list[str]:
    others = f" and {len(text.targets) - 1} more" if len(text.targets) > 1 else ""
    return [code(text.target) + others, _cut(text.text)]


def _cut(text: str) -> str:
    return text and code(text[:MAX_TEXT] + ("…" if len(text) > MAX_TEXT else ""))


def _cases(names: Sequence[str], most: int = 8) -> str:
    return some([*map(code, names)], most)


def _fenced(diff: str, most: int) -> str:
    """Of a diff that is too long, the places that do not change go first."""
    hunks = re.split(r"(?m)^(?=@@ )", diff)
    changed = "".join(h for h in hunks if len(diff) <= most or re.search(r"(?m)^[-+]", h))
    shown = changed[: changed.rfind("\n", 0, most) + 1]
    fence = ticks(shown, least=3)
    rest = "" if shown == diff else "\n\nThe rest is in `instructions.diff`."
    return f"{fence}diff\n{shown}{fence}{rest}"
