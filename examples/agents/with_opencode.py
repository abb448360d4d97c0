"""OpenCode as a command. `npm install -g opencode-ai`. An argument names another binary."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing
from typing import Any

SWITCHED_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "PROJECT_CONFIG")


def settings(task: dict[str, Any]) -> dict[str, Any]:
    options = {"baseURL": task["base_url"]} if task["base_url"] else {}
    return {
        "share": "disabled",
        "snapshot": False,
        "enabled_providers": ["openai"],
        "provider": {"openai": {"options": options, "models": {task["model"]: {}}}},
        "model": f"openai/{task['model']}",
        "mcp": {"tools": {"type": "remote", "url": task["mcp_url"], "oauth": False}},
        "permission": {"*": "deny", "tools_*": "allow"},  # No shell, no files, no web.
        "agent": {
            "measured": {
                "mode": "primary",
                # In place of an empty prompt OpenCode would send its own, which is about coding.
                "prompt": task["prompt"] or " ",
            }
        },
    }


def events(task: dict[str, Any], binary: str) -> Iterator[dict[str, Any]]:
    """With a home of its own, so that none of your settings, plugins or skills count."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        environment = {
            "HOME": home,
            "TMPDIR": home,
            "npm_config_offline": "true",  # Or each new home would download the plugin package.
            "PATH": os.environ["PATH"],
            "OPENAI_API_KEY": os.environ["OPENAI_API_KEY"],
            # OpenCode would fill in "{env:…}" and "{file:…}" wherever the prompt has them.
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings(task))
            .replace("{env:", r"\u007benv:")
            .replace("{file:", r"\u007bfile:"),
            **{f"OPENCODE_DISABLE_{name}": "1" for name in SWITCHED_OFF},
        }
        # Without a title, it would ask the model for one.
        flags = ["--pure", "--format", "json", "--agent", "measured", "--title", "task"]
        with subprocess.Popen(
            [binary, "run", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            cwd=home,
            env=environment,
        ) as process:
            try:
                process.stdin.write(task["question"])
                process.stdin.close()
                yield from (json.loads(line) for line in process.stdout if line.startswith("{"))
                if process.wait():
                    sys.exit(f"OpenCode ended with status {process.returncode}")
            finally:
                process.kill()


def reply(events: Iterator[dict[str, Any]], max_turns: int) -> dict[str, Any]:
    answer, usage = "", []
    for event in events:
        if event["type"] == "error":
            error = event["error"]
            sys.exit(f"OpenCode error: {error.get('data', {}).get('message', error['name'])}")
        elif event["type"] == "step_start":
            answer = ""
        elif event["type"] == "text":
            answer += event["part"]["text"]
        elif event["type"] == "step_finish":
            tokens = event["part"]["tokens"]
            read, written = tokens["cache"]["read"], tokens["cache"]["write"]
            usage.append(
                {
                    "input_tokens": tokens["input"] + read + written,
                    "output_tokens": tokens["output"] + tokens["reasoning"],
                    "cache_read_tokens": read,
                    "cache_write_tokens": written,
                }
            )
            # Its own limit, `steps`, only asks the model to stop.
            if event["part"]["reason"] == "tool-calls" and len(usage) >= max_turns:
                return {"answer": None, "usage": usage}
    return {"answer": answer, "usage": usage}


if __name__ == "__main__":
    task = json.load(sys.stdin)
    with closing(events(task, sys.argv[1] if sys.argv[1:] else "opencode")) as stream:
        print(json.dumps(reply(stream, task["max_turns"])))
