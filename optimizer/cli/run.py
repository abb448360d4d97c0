"""`stripback run`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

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

    loaded = load_config(config).only_agent(agent)
    if dry_run:
        _print_plan(loaded, out, as_json)
    else:
        _run(loaded, out, point, as_json)


def _print_plan(config: "Config", out: Path | None, as_json: bool) -> None:
    from optimizer.cli.progress import TerminalProgress
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import console, print_json, say
    from optimizer.jobs.run import dry_run
    from optimizer.review.plan import sentences

    with TerminalProgress() as progress:
        plan = until_signalled(dry_run(config, out, progress))
        for warning in plan.warnings:
            progress.warn(warning)
    if as_json:
        print_json(plan.model_dump())
    for sentence in sentences(plan):
        say(sentence, to=console(stderr=as_json))


def _run(config: "Config", out: Path | None, point: int | None, as_json: bool) -> None:
    from optimizer.cli.progress import TerminalProgress
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import console, print_json, print_table, say
    from optimizer.jobs.run import run
    from optimizer.review import wording
    from optimizer.review.outputs import REPORT_NAME

    with TerminalProgress() as progress:
        result, folder = until_signalled(run(config, out, progress, point))
    if as_json:
        print_json(result.model_dump())
    elif result.change:
        say()
        print_table(wording.COLUMNS, wording.rows(result))
        say()
        if result.agents:
            print_table([agent.name for agent in result.agents], wording.agent_rows(result))
            say()
    to = console(stderr=as_json or not result.change)
    say(wording.headline(result), "bold", to)
    for caveat in wording.caveats(result):
        say(caveat, to=to)
    spent = f"{wording.count(result.spent.rollouts, 'rollout')} and ${result.spent.usd:.2f}"
    say(f"Spent {spent}. The report and the diff: {folder / REPORT_NAME}", to=to)
    raise typer.Exit(
        {"regressed": REGRESSED, "incomplete": INCOMPLETE}.get(result.verdict, FINISHED)
    )
