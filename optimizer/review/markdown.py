"""`report.md`."""

from collections.abc import Iterable, Sequence

from optimizer.review import wording
from optimizer.review.markup import code, prose, table, ticks
from optimizer.review.result import Result, Text

MAX_ROWS = 50
MAX_DIFF_CHARACTERS = 30_000  # A pull request's description holds 65,536.


def report(result: Result, diff: str) -> str:
    spent = f"{wording.count(result.spent.rollouts, 'rollout')} and ${result.spent.usd:.2f}"
    parts = [
        "# Stripback report",
        prose(wording.headline(result)),
        table(["", *wording.COLUMNS], ([n, *cells] for n, cells in wording.rows(result).items())),
        "\n".join(f"- {prose(caveat)}" for caveat in wording.caveats(result)),
        f"Measured on {code(result.model)}: {wording.count(result.cases, 'case')}, "
        f"{wording.count(result.trials, 'trial')} each (one for stripped), seed {result.seed}. "
        f"The run spent {spent}. Instruction tokens are estimates; costs come from reported usage.",
        *_sections(result),
    ]
    if diff:
        parts += ["## Before and after", _fenced(diff)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _sections(result: Result) -> Iterable[str]:
    kept = [
        [
            *_text(edit),
            code(edit.origin) + (f" by {code(edit.author)}" if edit.author else ""),
            _cases(edit.mended) + (f"; breaks {_cases(edit.harmed)}" if edit.harmed else ""),
            f"{100 * edit.gain:+.1f} points",
            f"{edit.cost_share:+.1%}",
            edit.evidence,
        ]
        for edit in result.kept
    ]
    refused = [[*_text(e), code(e.origin), prose(e.reason)] for e in result.refused]
    clusters = [[prose(found.symptom), _cases(found.cases)] for found in result.clusters]
    held = [[*_text(text), text.reason, str(text.tokens)] for text in result.held]
    for title, header, rows in [
        ("Kept", ["target", "text", "origin", "mends", "gain", "cost", "evidence"], kept),
        ("Refused", ["target", "text", "origin", "why"], refused),
        ("What failed when stripped", ["cluster", "cases"], clusters),
        ("Held outside the search", ["target", "text", "why", "tokens"], held),
    ]:
        if rows:
            yield f"## {title}"
            yield table(header, rows[:MAX_ROWS])
            if len(rows) > MAX_ROWS:
                yield f"{len(rows) - MAX_ROWS:,} more are in `result.json`."


def _text(text: Text) -> list[str]:
    others = f" and {len(text.targets) - 1} more" if len(text.targets) > 1 else ""
    return [code(text.target) + others, code(text.text)]


def _cases(names: Sequence[str], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(code, names[:most])) + more


def _fenced(diff: str) -> str:
    shown = diff[: diff.rfind("\n", 0, MAX_DIFF_CHARACTERS) + 1]
    fence = ticks(shown, least=3)
    rest = "" if shown == diff else "\n\nThe rest is in `instructions.diff`."
    return f"{fence}diff\n{shown}{fence}{rest}"
