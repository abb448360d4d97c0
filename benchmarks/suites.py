"""A whole run on a local model and a public suite, beside the rules of thumb."""

import asyncio
from collections.abc import Sequence
from contextlib import closing
from pathlib import Path

from optimizer.cli.progress import TerminalProgress
from optimizer.commands import run as job
from optimizer.config import Config, load_config
from optimizer.evaluation.trials import Trials
from optimizer.report.markdown_escaping import table
from optimizer.rollouts.store import STORE_NAME, Store
from optimizer.runs.result import Result
from optimizer.runtime.eval_set import read_eval
from optimizer.runtime.project import open_project
from optimizer.runtime.session import open_session
from optimizer.search.holdout import split_cases
from optimizer.surface.edits import Candidate
from optimizer.surface.rules_of_thumb import rules_of_thumb

_CONFIG = """
[servers.main]
tools = '{suite}/tools.json'

[agent]
model = "local:ibm-granite/granite-4.0-350m"
deterministic = true
max_turns = 1
max_output_tokens = 128

[eval]
cases = '{suite}/cases.jsonl'

[search]
ideas = "ideas"
concurrency = 1
"""


def report(data: Path, names: Sequence[str], out: Path) -> None:
    """A second call resumes, and pays for no rollout again."""
    for name in names:
        (out / name / "ideas").mkdir(parents=True, exist_ok=True)
        (path := out / name / "stripback.toml").write_text(
            _CONFIG.format(suite=(data / name).resolve())
        )
        config, folder = load_config(path), out / name / "run"
        result = asyncio.run(job.run(config, job.Options(folder), TerminalProgress()))[0].result
        print(f"{name}: {result.verdict}, in {result.spent.rollouts} rollouts.\n")
        rows = [*_own_rows(result), *asyncio.run(_rule_rows(config, folder))]
        print(table(["", "passes", "held-out passes", "instruction tokens"], rows), end="\n\n")


def _own_rows(result: Result) -> list[list[str]]:
    rows, held_out = [], result.held_out
    for side in ("original", "stripped", "optimized"):
        whole, part = getattr(result, side), getattr(held_out, side, None)
        some = _passes(part.score, len(held_out.cases)) if held_out and part else ""
        rows.append(
            [side, _passes(whole.score, result.cases), some, f"{whole.instruction_tokens:,}"]
        )
    return rows


def _passes(score: float, cases: int) -> str:
    return f"{round(score * cases)} of {cases}"


async def _rule_rows(config: Config, folder: Path) -> list[list[str]]:
    eval_, rows = read_eval(config), []
    _, held_out = split_cases(eval_.cases, config.need_eval().holdout, config.search.seed, ())
    with closing(Store(folder / STORE_NAME)) as store:
        async with (
            open_project(config) as project,
            open_session(project, eval_, TerminalProgress(), store) as session,
        ):
            trials, outline = Trials(session.runner, deterministic=True), project.outline
            for name, edits in rules_of_thumb(outline, outline.instructions).items():
                candidate = Candidate(frozenset(edits))
                found = [await trials.run(candidate, some, "") for some in (eval_.cases, held_out)]
                passes = [f"{sum(r.passed for r in some)} of {len(some)}" for some in found]
                rows.append([name, *passes, f"{candidate.tokens:,}"])
    return rows
