"""`stripback check`."""

from optimizer.cli.options import HERE, AsJson, ConfigFile, OneAgent


def command(config: ConfigFile = HERE, agent: OneAgent = None, as_json: AsJson = False) -> None:
    """Say whether a new run is due. Calls no model."""
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import json_printer, say
    from optimizer.commands.check import check
    from optimizer.config import load_config

    print_json = json_printer() if as_json else None
    found = until_signalled(check(load_config(config).only_agent(agent)))
    if print_json:
        last = found.last and str(found.last)
        answer = {"due": bool(found.reasons), "reasons": found.reasons, "last": last}
        print_json(answer)
        return
    say(
        "A run is due."
        if found.reasons
        else f"No run is due: nothing has changed since {found.last}."
    )
    for reason in found.reasons:
        say(f"  {reason}")
