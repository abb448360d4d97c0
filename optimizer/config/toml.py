"""Writing TOML, which the standard library only reads."""

import json
import re


def toml_value(value: str | list[str] | dict[str, str]) -> str:
    if isinstance(value, dict):
        return f"{{ {', '.join(f'{toml_key(k)} = {toml_value(v)}' for k, v in value.items())} }}"
    # JSON's strings and lists are TOML's too, but for the one character that TOML also escapes.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def toml_key(key: str) -> str:
    return key if re.fullmatch(r"[A-Za-z0-9_-]+", key) else toml_value(key)
