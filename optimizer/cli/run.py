"""`stripback run`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from optimizer.cli.exits import FINISHED, INCOMPLETE, REGRESSED, status_of
from optimizer.cli.options import HERE, AsJson, ConfigFile, OneAgent
from optimizer.errors import Incomplete, InputError

if TYPE_CHECKING:
    from optimizer.jobs.run import Ran
    from optimizer.review.plan import Plan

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
IfDue = Annotated[bool, typer.Option("--if-due", help="Only if `stripback check` says so.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Do not start from the last run.")]
Log = Annotated[Literal["text", "json"], typer.Option(help="The form of standard error.")]


def command(
    config: ConfigFile = HERE,
    out: Out = None,
    dry_run: DryRun = False,
    point: Point = None,
    if_due: IfDue = False,
    fresh: Fresh = False,
    log: Log = "text",
    agent: OneAgent = None,
    as_json: AsJson = False,
) -> None:
    """Strip the instructions, and add back only what recovers score for its cost."""
    from optimizer.cli.json_log import JsonLog
    from optimizer.cli.progress import TerminalProgress
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import json_printer
    from optimizer.config import load_config

    print_json = json_printer() if as_json else None
    json_log = JsonLog() if log == "json" else None
    try:
        loaded = load_config(config).only_agent(agent)
        from optimizer.jobs import run as job

        with nullcontext(json_log) if json_log else TerminalProgress() as progress:
            if dry_run:
                plan = until_signalled(job.dry_run(loaded, out, progress))
                for warning in plan.warnings:
                    progress.warn(warning)
            else:
                ran = until_signalled(
                    job.run(loaded, job.Options(out, point, if_due, fresh), progress)
                )
    except (InputError, Incomplete) as error:
        if not json_log:
            raise
        json_log.write("error", str(error))
        raise typer.Exit(status_of(error)) from None
    if print_json:
        print_json((plan if dry_run else ran.result).model_dump())
    quiet = bool(json_log and print_json)
    if dry_run:
        if not quiet:
            _print_plan(plan, as_json)
        return
    if json_log:
        event = "result" if ran.was_due else "not_due"
        json_log.write(event, _headline(ran), verdict=ran.result.verdict, folder=str(ran.folder))
    if not quiet:
        _print_result(ran, to_stderr=as_json or not (ran.result.change or json_log))
    statuses = {"regressed": REGRESSED, "incomplete": INCOMPLETE} if ran.was_due else {}
    raise typer.Exit(statuses.get(ran.result.verdict, FINISHED))


def _print_plan(plan: "Plan", to_stderr: bool) -> None:
    from optimizer.cli.terminal import console, say
    from optimizer.review.plan import sentences

    for sentence in sentences(plan):
        say(sentence, to=console(to_stderr))


def _headline(ran: "Ran") -> str:
    from optimizer.review.wording import headline

    return (
        headline(ran.result)
        if ran.was_due
        else f"No run is due: nothing has changed since {ran.folder}."
    )


def _print_result(ran: "Ran", to_stderr: bool) -> None:
    from optimizer.cli.terminal import console, print_table, say
    from optimizer.review import wording
    from optimizer.review.caveats import caveats
    from optimizer.review.publishing import REPORT_NAME

    result, to = ran.result, console(to_stderr)
    if not ran.was_due:
        say(_headline(ran), to=to)
        return
    if result.change and not to_stderr:
        say()
        print_table(wording.COLUMNS, wording.rows(result))
        say()
        if result.agents:
            print_table([agent.name for agent in result.agents], wording.agent_rows(result))
            say()
    say(_headline(ran), "bold", to)
    for caveat in caveats(result):
        say(caveat, to=to)
    report = ran.folder / REPORT_NAME
    say(f"Spent {wording.spent(result)}. The report and the diff: {report}", to=to)
