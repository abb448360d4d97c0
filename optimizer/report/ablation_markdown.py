"""`ablation.md`, and the other files that a study leaves in its folder."""

from pathlib import Path

from optimizer.ablation.effects import LeftOut, Measure
from optimizer.ablation.result import Ablation
from optimizer.errors import Incomplete
from optimizer.files import write_json, write_text
from optimizer.report import ablation_wording as words
from optimizer.report.ablation_plot import plot
from optimizer.report.markdown_escaping import code, prose, table
from optimizer.report.wording import count, noun, spent

DATA_NAME, REPORT_NAME, PLOT_NAME = "ablation.json", "ablation.md", "ablation.svg"


def write_ablation(folder: Path, ablation: Ablation) -> None:
    """An incomplete study has no figures, and must not leave those of an earlier one beside it."""
    try:
        for name, draw in [(REPORT_NAME, report), (PLOT_NAME, plot)]:
            if ablation.stopped:
                (folder / name).unlink(missing_ok=True)
            else:
                write_text(folder / name, draw(ablation))
        write_json(folder / DATA_NAME, ablation.model_dump())
    except OSError as error:
        raise Incomplete(f"{folder}: cannot write the study ({error.strerror}).") from None


def report(ablation: Ablation) -> str:
    parts = [
        "# Stripback ablation",
        prose(words.headline(ablation)),
        _bullets(words.findings(ablation)),
        f"![The change in each measure, with its interval]({PLOT_NAME})",
    ]
    header = ["without", *(f"{name} ({unit})" for name, unit in words.COLUMNS.values())]
    for name in ablation.baselines:
        rows = (
            [_name(arm), *(_cell(arm, measure) for measure in words.COLUMNS)]
            for arm in ablation.against(name)
        )
        parts += [f"## The {name}", prose(words.baseline(ablation, name)) + "."]
        parts.append(table(header, rows))
    parts += [f"**Bold** is real {words.correction(ablation)}", _bullets(words.caveats(ablation))]
    if own := [_own_row(arm) for arm in ablation.arms if arm.own_cases]:
        parts += [
            "## Own cases",
            "Cases that called the tool, or that the edit fixed. A loss on a few cases can show "
            "here although it drowns in the whole eval.",
            table(["without", "cases", "result"], own),
        ]
    if uses := [
        [code(tool.name), f"{tool.called:,} of {tool.rollouts:,}", f"{tool.abandoned:,}", flags]
        for tool in ablation.tools
        for flags in [", ".join(tool.flags)]
    ]:
        parts += [
            "## Tool use",
            table(["tool", "rollouts that call it", "and abandon it", ""], uses),
        ]
    parts.append(
        f"Measured on {code(ablation.model)}: {count(ablation.cases, noun(ablation.unit))}, "
        f"{'' if ablation.thorough or ablation.trials == 1 else 'up to '}"
        f"{count(ablation.trials, 'trial')} each. The study spent {spent(ablation.spent)}."
    )
    return "\n\n".join(filter(None, parts)) + "\n"


def _bullets(sentences: list[str]) -> str:
    return "\n".join(f"- {prose(sentence)}" for sentence in sentences)


def _name(arm: LeftOut) -> str:
    if arm.target:
        return f"{code(arm.name)} on {code(arm.target)}"
    return code(arm.name) if len(arm.hidden) == 1 else arm.name


def _cell(arm: LeftOut, measure: Measure) -> str:
    change, *bounds = words.figures(arm.changes[measure], measure)
    shown = f"**{change}**" if arm.changes[measure].real else change
    return f"{shown} ({' to '.join(bounds)})" if bounds else shown


def _own_row(arm: LeftOut) -> list[str]:
    own, said = arm.own_cases, words.own_cases(arm)
    cases = ", ".join(map(code, own.cases if own else ()))
    return [_name(arm), cases, f"**{said}**" if own and own.real else said]
