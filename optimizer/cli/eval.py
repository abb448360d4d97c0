"""`stripback eval`."""

from typing import Annotated

import typer

from optimizer.cli.options import HERE, AsJson, ConfigFile, OneAgent, load
from optimizer.cli.signals import with_progress
from optimizer.cli.terminal import print_json, print_table, say
from optimizer.errors import Incomplete


def command(
    config: ConfigFile = HERE,
    stripped: Annotated[
        bool, typer.Option("--stripped", help="With names and schemas only.")
    ] = False,
    agent: OneAgent = None,
    as_json: AsJson = False,
) -> None:
    """Run every case, and show the score."""
    from optimizer.commands.eval import evaluate
    from optimizer.report import wording

    found = with_progress(lambda progress: evaluate(load(config, agent), stripped, progress))
    if as_json:
        counts = {"cases": found.cases, "rollouts": found.rollouts}
        agents = {name: own.model_dump() for name, own in found.by_agent.items()}
        more = {"errors": found.errors.total(), "failing": [*found.failing], "agents": agents}
        more["unclear_replies"] = [one.model_dump() for one in found.unclear]
        print_json(found.figures.model_dump() | counts | more)
    else:
        rows = {"stripped" if stripped else "original": found.figures}
        rows |= {f"  {name}": own for name, own in found.by_agent.items()}
        print_table(
            wording.columns(found.unit), {name: wording.cells(row) for name, row in rows.items()}
        )
        cases = wording.count(found.cases, wording.noun(found.unit))
        say(f"\n{cases}, {wording.count(found.rollouts, 'rollout')}.")
        if (cold := found.figures.cold_usd) and (warm := found.figures.warm_usd) and cold != warm:
            costs = f"{wording.task_usd(cold)} with a cold prompt cache, {wording.task_usd(warm)}"
            say(f"A {found.unit} costs {costs} with a warm one.")
        for name, trials in found.failing.items():
            say(f"  {name} passed {sum(trial.passed for trial in trials)} of {len(trials)} trials")
    if not found.is_complete:
        raise Incomplete("Too many rollouts ended in errors for a fair score.")
