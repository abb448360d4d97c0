"""`stripback strip`."""

from typing import Any

from optimizer.cli.options import HERE, AsJson, ConfigFile


def command(config: ConfigFile = HERE, as_json: AsJson = False) -> None:
    """Show the fully stripped tools and the tokens saved. Calls no model."""
    from optimizer.cli.signals import until_signalled
    from optimizer.cli.terminal import print_json, print_table, say
    from optimizer.config import load_config
    from optimizer.jobs.strip import strip

    stripped = until_signalled(strip(load_config(config)))
    if as_json:
        print_json({"tools": stripped.tools, "tokens_saved": stripped.tokens.total()})
        return
    rows = {name: n for name, n in stripped.tokens.items() if not name.startswith("tool:")}
    rows |= {_signature(tool): stripped.tokens[f"tool:{tool['name']}"] for tool in stripped.tools}
    print_table(["tokens removed"], {name: [f"{tokens:,}"] for name, tokens in rows.items()})
    say(
        f"\nStripping saves about {stripped.tokens.total():,} tokens. --json has the whole schemas."
    )
    if stripped.blocked:
        say(f"The write guard would block: {', '.join(stripped.blocked)}.")


def _signature(tool: dict[str, Any]) -> str:
    properties, required = (tool["inputSchema"].get(key) for key in ("properties", "required"))
    names = properties if isinstance(properties, dict) else ()
    needed = required if isinstance(required, list) else ()
    return f"{tool['name']}({', '.join(n if n in needed else f'{n}?' for n in names)})"
