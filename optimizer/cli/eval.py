"""`stripback eval`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated

import typer

from optimizer.cli.options import HERE, AsJson, ConfigFile, OneAgent
from optimizer.errors import Incomplete

_LIMITS = {
    "out_of_turns": "turns, and failed. The limit is agent.max_turns",
    "out_of_output": "output tokens, and failed. The limit is agent.max_output_tokens",
    "out_of_context": "context, and failed. It must hold the tools, their results and the reply",
}


def command(
    config: ConfigFile = HERE,
    stripped: Annotated[
        bool, typer.Option("--stripped", help="With names and schemas only.")
    ] = False,
    agent: OneAgent = None,
    as_json: AsJson = False,
) -> None:
    """Run every case, and show the score."""
    from optimizer.cli.progress import TerminalProgress
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import print_json, print_table, say
    from optimizer.commands.eval import evaluate
    from optimizer.config import load_config
    from optimizer.report import wording
    from optimizer.report.caveats import faults
    from optimizer.runs.build_result import as_measured

    # What a user's scorer prints must not get into the JSON.
    with TerminalProgress() as progress, redirect_stdout(sys.stderr):
        found = until_signalled(evaluate(load_config(config).only_agent(agent), stripped, progress))
        for fault in faults(found.errors, found.blocked):
            progress.warn(fault)
        for ending, number in found.endings.items():
            if limit := _LIMITS.get(ending):
                progress.warn(f"{wording.count(number, 'rollout')} ran out of {limit}.")
    figures = as_measured(found.figures, found.price, found.instruction_tokens)
    agents = {
        name: as_measured(own, found.price, found.instruction_tokens)
        for name, own in found.by_agent.items()
    }
    cases = len(found.trials) // found.mix.size
    passes = {name: [r.passed for r in rollouts] for name, rollouts in found.trials.items()}
    failing = {name: trials for name, trials in passes.items() if not all(trials)}
    if as_json:
        counts = {"cases": cases, "rollouts": found.rollouts, "errors": found.errors.total()}
        each = {name: own.model_dump() for name, own in agents.items()}
        print_json(figures.model_dump() | counts | {"failing": list(failing), "agents": each})
    else:
        rows = {"stripped" if stripped else "original": figures}
        rows |= {f"  {name}": own for name, own in agents.items()}
        print_table(wording.COLUMNS, {name: wording.cells(row) for name, row in rows.items()})
        say(f"\n{wording.count(cases, 'case')}, {wording.count(found.rollouts, 'rollout')}.")
        for name, trials in failing.items():
            say(f"  {name} passed {sum(trials)} of {len(trials)}")
    if not found.is_complete:
        raise Incomplete("Too many rollouts ended in errors for a fair score.")
