"""`stripback strip`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from optimizer.cli.exit_status import REGRESSED
from optimizer.cli.options import HERE, AsJson, ConfigFile, load
from optimizer.cli.signals import until_signalled
from optimizer.cli.terminal import console, print_json, print_table, say

if TYPE_CHECKING:
    from optimizer.commands.strip import Stripped

MaxTokens = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="Exit with 1 if the text has more tokens.")
]


def command(
    config: ConfigFile = HERE, max_tokens: MaxTokens = None, as_json: AsJson = False
) -> None:
    """Show the fully stripped tools and the tokens saved. Calls no model."""
    from optimizer.commands.strip import strip

    stripped = until_signalled(strip(load(config)))
    total = stripped.tokens.total()
    if as_json:
        print_json({"tools": stripped.tools, "tokens_saved": total})
    else:
        print_tools(stripped)
    if max_tokens is not None and total > max_tokens:
        most = ", ".join(f"{owner} ({n:,})" for owner, n in stripped.tokens.most_common(3))
        problem = f"The text has {total:,} tokens, over the limit of {max_tokens:,}."
        say(f"{problem} Shorten it, first at {most}.", "bold", console(stderr=True))
        raise typer.Exit(REGRESSED)


def print_tools(stripped: "Stripped") -> None:

    rows = {name: n for name, n in stripped.tokens.items() if not name.startswith("tool:")}
    rows |= {_signature(tool): stripped.tokens[f"tool:{tool['name']}"] for tool in stripped.tools}
    print_table(["tokens of text"], {name: [f"{tokens:,}"] for name, tokens in rows.items()})
    say(f"\nStripping saves about {stripped.tokens.total():,} tokens on each turn.")
    if stripped.blocked:
        say(f"The write guard would block: {', '.join(stripped.blocked)}.")
        say("They may change data. List any that only read in the server's read_only.")


def _signature(tool: dict[str, Any]) -> str:
    properties, required = (tool["inputSchema"].get(key) for key in ("properties", "required"))
    names = properties if isinstance(properties, dict) else ()
    needed = required if isinstance(required, list) else ()
    return f"{tool['name']}({', '.join(n if n in needed else f'{n}?' for n in names)})"
