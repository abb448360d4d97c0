"""`stripback ablate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from optimizer.cli.exit_status import FINISHED, INCOMPLETE
from optimizer.cli.options import HERE, AsJson, ConfigFile, OneAgent, load
from optimizer.cli.signals import with_progress
from optimizer.cli.terminal import console, print_json, print_table, say

if TYPE_CHECKING:
    from optimizer.ablation.result import Ablation

Run = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A finished run. Each edit that it kept is left out too."),
]
Only = Annotated[
    list[str] | None,
    typer.Option(metavar="KINDS", help="Some of tools, groups, bare and edits, with commas."),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The study's folder. The same one again resumes the study."),
]
Thorough = Annotated[
    bool, typer.Option("--thorough", help="Give every arm every trial, and every tool an arm.")
]


def command(
    config: ConfigFile = HERE,
    run: Run = None,
    only: Only = None,
    out: Out = None,
    thorough: Thorough = False,
    agent: OneAgent = None,
    as_json: AsJson = False,
) -> None:
    """Leave out each tool, instruction group and edit, and show what changes."""
    from optimizer.commands.ablate import Options, ablate, ablate_each

    loaded, options = load(config, agent), Options(run, only or (), out, thorough)
    if several := len(loaded.agents) > 1:
        studies = with_progress(lambda progress: ablate_each(loaded, options, progress))
    else:
        studies = {"": with_progress(lambda progress: ablate(loaded, options, progress))}
    if as_json:
        dumps = {name: ablation.model_dump() for name, (ablation, _) in studies.items()}
        print_json({"agents": dumps} if several else dumps[""])
    for name, (ablation, folder) in studies.items():
        if several:
            say(f"\n{name}", "bold")
        _print_study(ablation, folder)
    raise typer.Exit(INCOMPLETE if ablation.stopped else FINISHED)


def _print_study(ablation: "Ablation", folder: Path) -> None:
    from optimizer.report import ablation_wording as words
    from optimizer.report.ablation_markdown import REPORT_NAME
    from optimizer.report.wording import spent

    if ablation.stopped:
        stored = f"Spent {spent(ablation.spent)}, stored in {folder}."
        say(f"{words.headline(ablation)}\n{stored}", to=console(stderr=True))
        return
    _print_tables(ablation)
    say(words.headline(ablation), "bold")
    for sentence in words.findings(ablation) + words.caveats(ablation):
        say(sentence)
    say(f"Spent {spent(ablation.spent)}. The report and the plot: {folder / REPORT_NAME}")


def _print_tables(ablation: "Ablation") -> None:
    from optimizer.report import ablation_wording as words

    for name in ablation.baselines:
        rows: dict[str, list[str]] = {}
        for arm in ablation.against(name):
            label, cells = words.label(arm, most=40) + (f"\n{arm.target}" if arm.target else ""), []
            for measure, effect in arm.changes.items():
                change, *bounds = words.figures(effect, measure)
                cells.append(f"{'* ' * effect.real}{change}\n{'…'.join(bounds)}")
            while label in rows:  # Two long names may be cut to the same.
                label += " "
            rows[label] = cells
        say(f"\n{words.baseline(ablation, name)}:\n")
        print_table(["\n".join(column) for column in words.COLUMNS.values()], rows)
    say(f"\n* Real {words.correction(ablation)}\n")
