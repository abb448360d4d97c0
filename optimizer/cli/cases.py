"""`stripback cases`."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from optimizer.cli.options import HERE, AsJson, ConfigFile, OneAgent, load
from optimizer.cli.signals import until_signalled, with_progress
from optimizer.cli.terminal import console, print_json, print_table, say
from optimizer.errors import Incomplete, InputError, some

if TYPE_CHECKING:
    from optimizer.commands.cases_check import CasesReport
    from optimizer.evals.cases import Case

app = typer.Typer(help="Check, draft and accept cases.", no_args_is_help=True)


@app.command("check")
def check(
    path: Annotated[Path, typer.Argument(metavar="CONFIG", help="Or a file of cases.")] = HERE,
    as_json: AsJson = False,
) -> None:
    """Show what was read, and which tools and text the cases cover. Calls no model."""
    from optimizer.commands.cases_check import check_cases
    from optimizer.report.wording import count, noun

    found = until_signalled(check_cases(path))
    if as_json:
        print_json(found.model_dump())
        return
    having = ", ".join(f"{number:,} with {key}" for key, number in found.having.items())
    cases = count(found.cases, noun(found.unit))
    say(f"{found.file}: {cases}{': ' * bool(having)}{having}.", "bold")
    if found.unused:
        say(f"Keys that are not used: {some([*found.unused], 15)}. eval.columns can map them.")
    for remark in found.remarks:
        say(remark, "yellow")
    if found.untested:
        _print_coverage(found)


def _print_coverage(found: "CasesReport") -> None:
    from optimizer.report.wording import count, noun

    assert found.untested
    one = noun(found.unit)
    covered, untested = [tool for tool in found.tools if tool.cases], found.untested
    if covered:
        say()
        rows = {
            t.name: [f"{n:,}" for n in (t.cases, len(t.parameters), t.tokens, t.untested_tokens)]
            for t in covered
        }
        print_table([f"{one}s", "parameters passed", "tokens", "untested tokens"], rows)
    rest = ", ".join(
        f"{n:,} are {reason}" for reason, n in found.tokens.items() if reason != "covered"
    )
    say(
        f"\nThe {one}s cover {len(covered):,} of {count(len(found.tools), 'tool')}, and "
        f"{found.tokens['covered']:,} of {count(sum(found.tokens.values()), 'instruction token')}"
        f"{'; ' * bool(rest)}{rest}."
    )
    if untested.tools:
        say(f"No {one} calls: {some(untested.tools, 40)}.")
    if parameters := untested.parameter_names:
        say(f"No {one} passes: {some(parameters, 40)}.")
    if found.unknown:
        say(f"Only a run can show the calls of {count(found.unknown, 'case')}.")


@app.command("draft")
def draft(
    config: ConfigFile = HERE,
    number: Annotated[int, typer.Option("--count", min=1, max=1000, help="How many to try.")] = 40,
    logs: Annotated[
        list[Path] | None, typer.Option(metavar="FILE", help="Take them from an agent's messages.")
    ] = None,
    agent: OneAgent = None,
    as_json: AsJson = False,
) -> None:
    """Write cases for the text that is still untested. They count once you accept them."""
    from optimizer.commands.cases_draft import draft as draft_cases
    from optimizer.report.wording import count, spent

    loaded = load(config, agent)
    found = with_progress(lambda progress: draft_cases(loaded, logs or (), number, progress))
    for reason in found.dropped:
        say(f"  dropped {reason}.", to=console(stderr=True))
    if as_json:
        cases = [case.model_dump(mode="json", exclude_defaults=True) for case in found.cases]
        told = {"file": str(found.path), "drafts": cases, "dropped": found.dropped}
        print_json(told | {"spent": found.spent.model_dump()})
    drafts = count(len(found.cases), "model-written draft")
    say(f"{drafts} passed once. Spent {spent(found.spent)}.")
    if found.cases:
        say(f"They are in {found.path}, and count after `stripback cases accept`.")
    if found.stopped or not found.cases:
        raise Incomplete(
            found.stopped or "No draft passed. See why above, or try another [proposer]."
        )


@app.command("accept")
def accept(
    config: ConfigFile = HERE,
    ids: Annotated[
        list[str] | None, typer.Option("--id", metavar="ID", help="May be repeated.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every draft that waits.")] = False,
) -> None:
    """Accept drafts. With no option, it shows each one and asks."""
    from optimizer.evals.drafts import accept_drafts
    from optimizer.evals.loading import drafts_path, read_eval_files
    from optimizer.report.wording import count

    loaded = load(config)
    settings = loaded.need_eval()
    waiting = read_eval_files(settings, loaded.judge is not None, may_be_empty=True).waiting
    path = drafts_path(settings.need_cases())
    if not waiting:
        raise InputError(f"{path}: no draft waits. Have some written: `stripback cases draft`.")
    if not (ids or everything or sys.stdin.isatty()):
        raise InputError(f"Read {path}, and give --all, or --id for each draft that is right.")
    chosen = [*(ids or ())]
    with suppress(typer.Abort):  # Ctrl-C keeps the answers so far.
        chosen += (case.id for case in waiting if not ids and (everything or _is_wanted(case)))
    accept_drafts(path, chosen)
    say(f"Accepted {count(len(chosen), 'draft')}. Next: stripback run --dry-run")


def _is_wanted(case: "Case") -> bool:

    say(f"\n{case.id}", "bold")
    say(case.as_one_message)
    expected = case.model_dump(mode="json", include={"answer", "calls"}, exclude_defaults=True)
    say(f"  expects {json.dumps(expected, ensure_ascii=False)}")
    return typer.confirm("Accept it?")
