"""`ablation.svg`: a forest plot, with a row for each arm and a panel for each measure."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape

from optimizer.ablation.effects import LeftOut, Measure
from optimizer.ablation.result import Ablation
from optimizer.report import ablation_wording as words
from optimizer.report.axis_ticks import round_values
from optimizer.report.wording import count

_MARGIN, _LABELS, _ROW = 24, 270, 24
_AXIS, _FIGURE, _GAP = 130, 48, 22  # A panel is an axis, and then a column of figures.
_PANEL = _AXIS + _FIGURE + _GAP
_WIDTH = 2 * _MARGIN + _LABELS + len(words.COLUMNS) * _PANEL - _GAP
_LABEL_CELLS = 36  # What fits into `_LABELS` in a monospaced face.
_INK, _MUTED, _RULE, _BAND = "#1f2328", "#656d76", "#d8dee4", "#f6f8fa"
_WORSE, _BETTER = "#c4460c", "#0969da"  # Apart for colour-blind readers too.
# A panel with nothing in it must not blow its noise up to look like an effect.
_LEAST_SPAN: dict[Measure, float] = {
    "score": 10,
    "cost": 10,
    "seconds": 10,
    "turns": 0.5,
    "calls": 0.5,
}
_SECTIONS = {"tools": "Tools", "groups": "Instructions", "bare": "Instructions", "edits": "Edits"}
_NOT_IN_XML = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


@dataclass(frozen=True)
class _Axis:
    measure: Measure
    left: float
    ticks: Sequence[float]

    def x(self, value: float) -> float:
        low, high = self.ticks[0], self.ticks[-1]
        return round(self.left + _AXIS * (value - low) / (high - low), 1)


def plot(ablation: Ablation) -> str:
    axes = [
        _Axis(measure, _MARGIN + _LABELS + index * _PANEL, _ticks(ablation.arms, measure))
        for index, measure in enumerate(words.COLUMNS)
    ]
    title = "What changes when each is left out"
    about = f"{ablation.model}, {count(ablation.cases, 'case')}"
    parts = [_text(_MARGIN, 36, title, size=18, bold=True), _text(_MARGIN, 56, about, _MUTED)]
    y = 92
    for name in ablation.baselines:
        parts.append(_text(_MARGIN, y, words.baseline(ablation, name), size=13, bold=True))
        drawn, y = _block(ablation.against(name), axes, y + 26)
        parts += drawn
    parts += _legend(ablation, y - 10)
    height = y + 30
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
            f'viewBox="0 0 {_WIDTH} {height}" role="img" '
            'font-family="Helvetica, Arial, sans-serif">',
            f"<title>{title}</title>",
            f'<rect width="{_WIDTH}" height="{height}" fill="white"/>',
            *parts,
            "</svg>\n",
        ]
    )


def _block(arms: Sequence[LeftOut], axes: Sequence[_Axis], top: int) -> tuple[list[str], int]:
    """One baseline's arms. Returns the elements, and where the next block starts."""
    behind, rows, y, section = [], [], top + 8, None
    for index, arm in enumerate(arms):
        if _SECTIONS[arm.kind] != section:
            section = _SECTIONS[arm.kind]
            rows.append(_text(_MARGIN, y + 17, section.upper(), _MUTED, size=10, bold=True))
            y += _ROW
        if index % 2 == 0:
            box = f'x="{_MARGIN - 6}" y="{y}" width="{_WIDTH - 2 * _MARGIN + 12}" height="{_ROW}"'
            behind.append(f'<rect {box} fill="{_BAND}"/>')
        rows += _row(arm, axes, y + _ROW // 2)
        y += _ROW
    for axis in axes:
        name, unit = words.COLUMNS[axis.measure]
        heading = f"{name.capitalize()} ({unit})"
        behind.append(_text(axis.left + _AXIS / 2, top, heading, bold=True, anchor="middle"))
        for tick in axis.ticks:
            x, figure = axis.x(tick), f"{tick:+g}" if tick else "0"
            behind.append(_line(x, top + 8, x, y + 4, _RULE if tick else _MUTED))
            behind.append(_text(x, y + 17, _minus(figure), _MUTED, size=10, anchor="middle"))
    return behind + rows, y + 56


def _row(arm: LeftOut, axes: Sequence[_Axis], y: int) -> Iterator[str]:
    whole = arm.name + (f" ({arm.target})" if arm.target else "")
    yield f'<g><title>{_escaped(whole)}</title><g font-family="Menlo, Consolas, monospace">'
    yield _text(_MARGIN, y + 4, _fitted(arm), size=11, bold=arm.kind == "bare") + "</g>"
    for axis in axes:
        effect = arm.changes[axis.measure]
        change, *bounds = map(axis.x, words.in_units(effect, axis.measure))
        is_better = (effect.change > 0) == (axis.measure == "score")
        colour = (_BETTER if is_better else _WORSE) if effect.real else _MUTED
        if bounds:
            yield _line(bounds[0], y, bounds[1], y, colour, width=2 if effect.real else 1.2)
        on_own = axis.measure == "score" and arm.own_cases and arm.own_cases.real
        yield _diamond(change, y) if on_own and not effect.real else _dot(change, y, colour)
        figure = _minus(words.figures(effect, axis.measure)[0])
        right = axis.left + _AXIS + _FIGURE
        yield _text(right, y + 4, figure, colour, size=11, bold=effect.real, anchor="end")
    yield "</g>"


def _legend(ablation: Ablation, y: int) -> Iterator[str]:
    x = _MARGIN + 4
    for colour, meaning in [(_WORSE, "really worse"), (_BETTER, "really better"), (_MUTED, "")]:
        yield _dot(x, y - 4, colour) + _text(x + 10, y, meaning or "noise could explain it")
        x += 120 if meaning else 170
    if any(a.own_cases and a.own_cases.real and not a.changes["score"].real for a in ablation.arms):
        yield _diamond(x, y - 4) + _text(x + 10, y, "really worse on its own cases")
    yield _text(_MARGIN, y + 20, f"Real means so {words.correction(ablation)}", _MUTED, size=11)


def _ticks(arms: Sequence[LeftOut], measure: Measure) -> list[float]:
    """At most five round values, which span zero and every interval."""
    values = [0.0, *(v for arm in arms for v in words.in_units(arm.changes[measure], measure))]
    spare = max(0.0, _LEAST_SPAN[measure] - (max(values) - min(values))) / 2
    low, high = min(values) - spare, max(values) + spare
    return [round(value, 6) for value in round_values(low, high, 4, (1, 2, 2.5, 5, 10, 20))]


def _fitted(arm: LeftOut) -> str:
    labels = (words.label(arm, most) for most in range(_LABEL_CELLS, 1, -1))
    return next(label for label in labels if sum(map(_cells, label)) <= _LABEL_CELLS)


def _cells(character: str) -> int:
    return 2 if unicodedata.east_asian_width(character) in "WF" else 1


def _minus(figure: str) -> str:
    return figure.replace("-", "\N{MINUS SIGN}")


def _dot(x: float, y: float, colour: str) -> str:
    fill = "white" if colour == _MUTED else colour
    return f'<circle cx="{x}" cy="{y}" r="3.5" fill="{fill}" stroke="{colour}" stroke-width="1.2"/>'


def _diamond(x: float, y: float) -> str:
    return f'<path d="M{x} {y - 5.5}l5.5 5.5l-5.5 5.5l-5.5 -5.5z" fill="{_WORSE}"/>'


def _line(x1: float, y1: float, x2: float, y2: float, colour: str, width: float = 1) -> str:
    ends = f'x1="{x1}" y1="{y1}" x2="{x2}" y2="{y2}"'
    return f'<line {ends} stroke="{colour}" stroke-width="{width}"/>'


def _text(
    x: float,
    y: float,
    text: str,
    colour: str = _INK,
    size: int = 12,
    bold: bool = False,
    anchor: str = "start",
) -> str:
    style = f'fill="{colour}" font-size="{size}" text-anchor="{anchor}"'
    weight = ' font-weight="bold"' if bold else ""
    return f'<text x="{x}" y="{y}" {style}{weight}>{_escaped(text)}</text>'


def _escaped(text: str) -> str:
    return escape(_NOT_IN_XML.sub("\N{REPLACEMENT CHARACTER}", " ".join(text.split())))
