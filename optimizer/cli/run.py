"""`stripback run`."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from optimizer.cli.exits import FINISHED, INCOMPLETE, REGRESSED
from optimizer.cli.options import HERE, AsJson, ConfigFile, OneAgent

if TYPE_CHECKING:
    from optimizer.config import Config

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="The run's folder. The same one again resumes the run."),
]
DryRun = Annotated[
    bool,
    typer.Option("--dry-run", help="Say what the run would take and could save. Calls no model."),
]
Point = Annotated[
    int | None,
    typer.Option(metavar="N", help="Ship this point of the frontier of the run in --out."),
]


def command(
    config: ConfigFile = HERE,
    out: Out = None,
    dry_run: DryRun = False,
    point: Point = None,
    agent: OneAgent = None,
    as_json: AsJson = False,
) -> None:
    """Strip the instructions, and add back only what recovers score for its cost."""
    from optimizer.config import load_config
    from optimizer.usercode import take_stdout

    loaded = load_config(config).only_agent(agent)
    # What the user's tools, agent or scorer print must not get into the JSON.
    json_to = take_stdout() if as_json else None
    if dry_run:
        _print_plan(loaded, out, json_to)
    else:
        _run(loaded, out, point, json_to)


def _print_plan(config: "Config", out: Path | None, json_to: TextIO | None) -> None:
    from optimizer.cli.progress import TerminalProgress
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import console, say
    from optimizer.jobs.run import dry_run
    from optimizer.review.plan import sentences

    with TerminalProgress() as progress:
        plan = until_signalled(dry_run(config, out, progress))
        for warning in plan.warnings:
            progress.warn(warning)
    if json_to:
        print(json.dumps(plan.model_dump(), indent=2), file=json_to, flush=True)
    for sentence in sentences(plan):
        say(sentence, to=console(stderr=bool(json_to)))


def _run(config: "Config", out: Path | None, point: int | None, json_to: TextIO | None) -> None:
    from optimizer.cli.progress import TerminalProgress
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import console, print_table, say
    from optimizer.jobs.run import run
    from optimizer.review import wording
    from optimizer.review.publishing import REPORT_NAME

    with TerminalProgress() as progress:
        result, folder = until_signalled(run(config, out, progress, point))
    if json_to:
        print(json.dumps(result.model_dump(), indent=2), file=json_to, flush=True)
    elif result.change:
        say()
        print_table(wording.COLUMNS, wording.rows(result))
        say()
        if result.agents:
            print_table([agent.name for agent in result.agents], wording.agent_rows(result))
            say()
    to = console(stderr=bool(json_to) or not result.change)
    say(wording.headline(result), "bold", to)
    for caveat in wording.caveats(result):
        say(caveat, to=to)
    say(f"Spent {wording.spent(result)}. The report and the diff: {folder / REPORT_NAME}", to=to)
    raise typer.Exit(
        {"regressed": REGRESSED, "incomplete": INCOMPLETE}.get(result.verdict, FINISHED)
    )
