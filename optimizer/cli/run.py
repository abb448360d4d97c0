"""`stripback run`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from optimizer.cli.exit_status import FINISHED, INCOMPLETE, REGRESSED, status_of
from optimizer.cli.json_log import JsonLog
from optimizer.cli.options import HERE, AsJson, ConfigFile, OneAgent
from optimizer.errors import Incomplete, InputError

if TYPE_CHECKING:
    from optimizer.commands.run import Ran
    from optimizer.progress import Progress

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
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import console, json_printer, say
    from optimizer.config import load_config

    print_json = json_printer() if as_json else None
    in_words = not (as_json and log == "json")
    with _progress(log) as progress:
        loaded = load_config(config).only_agent(agent)
        from optimizer.commands import run as job
        from optimizer.report.dry_run import sentences

        if dry_run:
            plan = until_signalled(job.dry_run(loaded, out, progress))
            if print_json:
                print_json(plan.model_dump())
            for sentence in sentences(plan) if in_words else ():
                say(sentence, to=console(stderr=as_json))
            return
        ran = until_signalled(job.run(loaded, job.Options(out, point, if_due, fresh), progress))
    if isinstance(progress, JsonLog):
        event = "result" if ran.was_due else "not_due"
        progress.write(event, _headline(ran), verdict=ran.result.verdict, folder=str(ran.folder))
    if print_json:
        print_json(ran.result.model_dump())
    if in_words:
        _print_result(ran, to_stderr=as_json or not (ran.result.change or log == "json"))
    statuses = {"regressed": REGRESSED, "incomplete": INCOMPLETE} if ran.was_due else {}
    raise typer.Exit(statuses.get(ran.result.verdict, FINISHED))


@contextmanager
def _progress(log: str) -> Iterator["Progress"]:
    from optimizer.cli.progress import TerminalProgress

    if log == "text":
        with TerminalProgress() as progress:
            yield progress
        return
    json_log = JsonLog()
    try:
        yield json_log
    except (InputError, Incomplete) as error:
        json_log.write("error", str(error))
        raise typer.Exit(status_of(error)) from None


def _headline(ran: "Ran") -> str:
    from optimizer.report.wording import headline

    return (
        headline(ran.result)
        if ran.was_due
        else f"No run is due: nothing has changed since {ran.folder}."
    )


def _print_result(ran: "Ran", to_stderr: bool) -> None:
    from optimizer.cli.terminal import console, print_table, say
    from optimizer.report import wording
    from optimizer.report.caveats import caveats
    from optimizer.runtime.publish import REPORT_NAME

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
