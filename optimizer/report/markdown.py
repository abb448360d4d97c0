"""`report.md`, which is also the pull request's text: a summary, and then folded evidence."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from optimizer.errors import one_line, some
from optimizer.report import cluster_labels, deferral, idea_wording, wording
from optimizer.report.markdown_escaping import code, prose, table, ticks
from optimizer.report.patch_status import DECIDED, agent_rows, score_rows
from optimizer.report.summary import Line, headline, summary
from optimizer.runs.folder import RunFolder
from optimizer.runs.result import HeldText, Result
from optimizer.search.result_types import EditSummary, Frontier, Point

MAX_CHARACTERS = 20_000  # `report.html` has the rest. A pull request's text may have 65,536.
MAX_POINTS, MAX_DIFFERENCES, MAX_TEXT, MAX_HELD = 8, 4, 300, 25
_SIZES = ((20, 10_000), (10, 5_000), (3, 2_000))  # Rows per table, and characters of the diff.
_FOLDED = "<details><summary>{}</summary>\n\n{}\n\n</details>"


def report(run: RunFolder, diff: str) -> str:
    """Returns the summary, with as much of the evidence as fits."""
    parts = ["# Stripback report", prose(headline(run))]
    for title, lines in summary(run, run.path_from_config).items():
        parts.append(f"**{title}**\n" + "\n".join(map(_bullet, lines)))
    for size in _SIZES:
        folded = (_FOLDED.format(*section) for section in _evidence(run, diff, *size))
        if len(text := "\n\n".join([*parts, "## Evidence", *folded])) <= MAX_CHARACTERS:
            return text + "\n"
    return "\n\n".join([*parts, "The evidence is in `report.html`.\n"])


def _bullet(line: Line) -> str:
    text = line.text if len(line.text) <= 2 * MAX_TEXT else line.text[: 2 * MAX_TEXT] + "…"
    return f"- {prose(text)} {line.literal and code(line.literal)}".rstrip()


def _evidence(run: RunFolder, diff: str, max_rows: int, max_diff: int) -> Iterator[tuple[str, str]]:
    """Yields each section's title and body."""
    result = run.result
    yield "Scores and costs", _scores(run)
    for title, header, rows in _tables(run):
        more = f"\n\n{len(rows) - max_rows:,} more are in `report.html`." * (len(rows) > max_rows)
        if rows:
            yield f"{title} ({len(rows):,})", table(header, rows[:max_rows]) + more
    if lists := wording.untested_lists(result).items():
        named = (f"**{t} ({len(n):,}):** {_cases(n, 10 * max_rows)}." for t, n in lists)
        yield (
            f"Tools and parameters that no {wording.noun(result.unit)} tests",
            "\n\n".join(named),
        )
    if result.frontier:
        yield "Other trade-offs of score against cost", "\n\n".join(_frontier(result.frontier))
    if deferral.points(result):
        yield "Tools behind a search", "\n\n".join(_deferral(run))
    if diff:
        yield "All instructions, before and after", _fenced(diff, max_diff)


def _scores(run: RunFolder) -> str:
    result = run.reviewed_result
    harness = "" if result.harness == "builtin" else f" (harness: {result.harness})"
    rows = ([side, *wording.cells(one)] for side, one in score_rows(run).items())
    cases = wording.count(result.cases, wording.noun(result.unit))
    method = (
        f"Measured on {code(result.model)}{harness}: {cases}, "
        f"{wording.count(result.trials, 'trial')} each, seed {result.seed}. Stripped has names, "
        "schemas and held text only, and may have had one trial. Instruction tokens are estimates; "
        f"costs come from reported usage. The run spent {prose(wording.spent(result.spent))}."
    )
    return "\n\n".join(
        filter(None, [table(["", *wording.columns(result.unit)], rows), _agents(run), method])
    )


def _agents(run: RunFolder) -> str:
    result = run.reviewed_result
    if not (rows := agent_rows(run)):
        return ""
    header = ["", *(f"{code(agent.name)}: {code(agent.model)}" for agent in result.agents)]
    return table(header, ([name, *cells] for name, cells in rows.items()))


def _tables(run: RunFolder) -> list[tuple[str, list[str], list[list[str]]]]:
    result = run.result
    decided = [
        [code(c.edit.target), _cut(c.edit.text), DECIDED[d.action], _cut(d.text)]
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
            _cases(edit.helped) + (f"; breaks {_cases(edit.harmed)}" if edit.harmed else ""),
            f"{100 * edit.gain:+.1f} points",
            f"{edit.cost_share:+.1%}",
            edit.evidence,
        ]
        for change in run.changes
        if (edit := change.kept) and change.ships == change.edit
    ]
    cases = f"{wording.noun(result.unit)}s"
    refused = [[*_text(e), code(e.origin), prose(e.reason)] for e in result.refused]
    clusters = [
        [prose(c.summary.description or c.summary.symptom), _cases(c.summary.cases), c.label]
        for c in cluster_labels.clusters(run)
    ]
    ideas = [[code(r.name), prose(r.found.label), prose(r.why)] for r in idea_wording.rows(run)]
    confused = [[code(row[0]), code(row[1]), *row[2:]] for row in wording.confusion_rows(result)]
    unseen = [[*_text(e), code(e.agent), "yes" if e.ships else "no"] for e in result.unseen]
    return [
        ("Kept edits", ["target", "text", "origin", "helps", "gain", "cost", "evidence"], kept),
        ("A reviewer's decisions", ["target", "text", "decision", "new wording"], decided),
        ("Changes to make by hand", ["target", "should say", "why"], unplaced),
        ("Edits that were tried and left out", ["target", "text", "origin", "why"], refused),
        (f"How {cases} failed", ["cluster", cases, "in the final comparison"], clusters),
        ("Ideas", ["idea", "state", "why"], ideas),
        ("Tools mistaken for others", ["expected", "called instead", *wording.SIDES], confused),
        ("Text left as it is", ["where", "why", "tokens", "text"], _held(result)),
        ("Text that the model was never shown", ["target", "text", "agent", "ships"], unseen),
    ]


def _held(result: Result) -> list[list[str]]:
    """Many texts are summed by tool, without the untested, which have their own section."""
    if len(result.held) <= MAX_HELD:
        return [
            [
                _text(one)[0],
                prose(": ".join(filter(None, [one.reason, one.why]))),
                f"{one.tokens:,}",
                _cut(one.text),
            ]
            for one in result.held
        ]
    groups: dict[tuple[str, str], list[HeldText]] = defaultdict(list)
    for one in (one for one in result.held if one.reason not in ("untested", "unsent") or one.why):
        kind, _, name = one.target.partition(":")
        owner = f"tool:{name.partition('.')[0]}" if kind == "param" else one.target
        groups[owner, one.reason].append(one)
    return [
        [
            code(owner),
            reason,
            f"{sum(one.tokens for one in held):,}",
            _cut(held[0].text) if len(held) == 1 else wording.count(len(held), "instruction"),
        ]
        for (owner, reason), held in groups.items()
    ]


def _frontier(frontier: Frontier) -> Iterator[str]:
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

    others = (point for point in frontier.points if not point.deferral)
    nearest = sorted(others, key=lambda point: abs(point.number - recommended.number))
    yield (
        "Predicted for the search cases, before any check. `stripback run --out DIR --point N` "
        "measures another point on fresh trials, and rewrites this folder for it."
    )
    yield table(
        ["point", "score", "cost per task", "latency", "instruction tokens", "edits"],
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


def _deferral(run: RunFolder) -> Iterator[str]:
    yield f"{deferral.MEASURED} `stripback run --out DIR --point N` checks one."
    yield table(deferral.COLUMNS, deferral.rows(run.result))
    if settings := deferral.client_settings(run):
        yield deferral.OWN_SEARCH
    for client, lines in settings.items():
        yield f"{client}:\n\n{ticks(lines, least=3)}\n{lines}\n{ticks(lines, least=3)}"


def _text(text: EditSummary) -> list[str]:
    others = f" and {len(text.targets) - 1} more" if len(text.targets) > 1 else ""
    return [code(text.target) + others, _cut(text.text)]


def _cut(text: str) -> str:
    return text and code(text[:MAX_TEXT] + ("…" if len(text) > MAX_TEXT else ""))


def _cases(names: Sequence[str], most: int = 8) -> str:
    return some([*map(code, names)], most)


def _fenced(diff: str, most: int) -> str:
    """A diff that is too long first loses its unchanged places, and then its end."""
    hunks = re.split(r"(?m)^(?=@@ )", diff)
    changed = "".join(h for h in hunks if len(diff) <= most or re.search(r"(?m)^[-+]", h))
    shown = changed[: changed.rfind("\n", 0, most) + 1]
    fence = ticks(shown, least=3)
    rest = "" if shown == diff else "\n\nThe rest is in `instructions.diff`."
    return f"{fence}diff\n{shown}{fence}{rest}"
