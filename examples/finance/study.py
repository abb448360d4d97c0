"""The whole study on each agent of the configs: the loop, then leave-one-out on both servers."""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
BEFORE, AFTER = HERE / "stripback.toml", HERE / "after.toml"
PROGRAMS = Path(sys.executable).parent
FINISHED, REGRESSED, BAD_INPUT, INCOMPLETE = range(4)  # Stripback's exit statuses.


@dataclass(frozen=True)
class Step:
    purpose: str
    arguments: list[str]
    usd: float
    result: Path | None = None
    """Where a loop writes its verdict."""

    def regressed(self) -> bool:
        """A crash has the same exit status, so only the verdict can tell."""
        if self.result is None or not self.result.exists():
            return False
        return bool(json.loads(self.result.read_bytes())["verdict"] == "regressed")


def plan(out: Path) -> list[Step]:
    loop = str(out / "loop")
    arguments = ["run", str(BEFORE), "--out", loop]
    steps = [Step("The loop, for all agents", arguments, _usd(BEFORE), Path(loop, "result.json"))]
    # An arm for each tool of the old server would load its huge schema thousands of times.
    kept_edits = ["--run", loop, "--only", "edits,bare"]
    for server, config, more in [("before", BEFORE, kept_edits), ("after", AFTER, [])]:
        # A step for each agent, so that each has a budget of its own that can be stated.
        for agent in _read(config)["agents"]:
            where = ["--agent", agent, "--out", str(out / f"{server}-{agent}")]
            # Without --thorough, a steady case would get one trial in most arms.
            arguments = ["ablate", str(config), *more, "--thorough", *where]
            steps.append(Step(f"Leave-one-out, {server}, {agent}", arguments, _usd(config)))
    return steps


def carry_out(steps: list[Step]) -> int:
    # The configs start their servers with `python`, which must be the one that has Stripback.
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", os.defpath)])
    worst = FINISHED
    for number, step in enumerate(steps, 1):
        print(f"\n{number} of {len(steps)}. {step.purpose}", flush=True)
        command = [PROGRAMS / "stripback", *step.arguments]
        with subprocess.Popen(command, env=os.environ | {"PATH": path}) as process:
            try:
                status = process.wait()
            except KeyboardInterrupt:  # It got the Ctrl-C too, and is ending its own processes.
                process.wait()
                status = INCOMPLETE
        if status != FINISHED and not (status == REGRESSED and step.regressed()):
            print(f"Step {number} did not finish. The same command resumes it.", file=sys.stderr)
            return status
        worst = max(worst, status)
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--yes", action="store_true", help="Start. Without it, nothing is spent.")
    parser.add_argument("--out", type=Path, default=HERE / "runs" / "study", metavar="DIR")
    options = parser.parse_args()
    if not (PROGRAMS / "stripback").exists():
        parser.error("this Python has no Stripback. Run pip install '.[claude,codex]' first.")
    steps = plan(options.out)
    for number, step in enumerate(steps, 1):
        print(f"{number}. {step.purpose}. Budget: ${step.usd:g}.")
        print(f"   stripback {shlex.join(step.arguments)}")
    total = sum(step.usd for step in steps)
    print(f"The budgets add up to ${total:g}. They are set in {BEFORE.name} and {AFTER.name}.")
    if not options.yes:
        print("Nothing was run. Export the providers' API keys, and add --yes to start.")
        return FINISHED
    return carry_out(steps)


def _read(config: Path) -> dict[str, Any]:
    return tomllib.loads(config.read_text(encoding="utf-8"))


def _usd(config: Path) -> float:
    if (usd := _read(config).get("budget", {}).get("usd")) is None:
        print(f"{config}: the study starts only with a budget. Set budget.usd.", file=sys.stderr)
        sys.exit(BAD_INPUT)
    return float(usd)


if __name__ == "__main__":
    sys.exit(main())
