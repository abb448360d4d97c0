"""`stripback audit`: gathers tool results, runs the rules on them, and writes idea files."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from optimizer.audit.findings import Finding, audit
from optimizer.audit.input_files import read_calls, read_log
from optimizer.audit.probes import probes
from optimizer.audit.rule import Context, Sample
from optimizer.config import Config
from optimizer.config.secrets import Secrets
from optimizer.errors import Incomplete, InputError, Outage
from optimizer.files import write_text
from optimizer.ideas.idea import Idea, as_file
from optimizer.progress import Progress
from optimizer.report import audit as report
from optimizer.rollouts.store import STORE_NAME, Store
from optimizer.runs.history import RUNS
from optimizer.servers.toolbox import NOT_RUN, Toolbox, open_toolbox


@dataclass(frozen=True)
class Sources:
    calls: Path | None = None
    probe: bool = False
    runs: Sequence[Path] = ()
    logs: Sequence[Path] = ()

    @property
    def are_live(self) -> bool:
        return bool(self.calls or self.probe)


@dataclass
class _Gathered:
    samples: list[Sample] = field(default_factory=list)
    skipped: set[str] = field(default_factory=set)


async def run_audit(
    config: Config | None, sources: Sources, out: Path | None, progress: Progress
) -> report.Audit:
    """Without a config no server is started, and the rules go without the tools' schemas."""
    if not (sources.are_live or sources.runs or sources.logs):
        raise InputError(
            "There is nothing to audit. Give --calls FILE, --probe, --run DIR or --logs FILE."
        )
    found = _Gathered([sample for path in sources.logs for sample in read_log(path)])
    for folder in sources.runs:
        found.samples += _from_run(folder)
    tools, read_only = {}, None
    if config:
        async with open_toolbox(config) as toolbox:
            tools, read_only = {tool["name"]: tool for tool in toolbox.tools}, toolbox.read_only
            await _call_live(config, toolbox, sources, found, progress)
    if found.skipped:
        progress.warn(
            f"Not called, as they may change data: {', '.join(sorted(found.skipped))}. "
            "List those that only read in read_only."
        )
    if not found.samples:
        raise InputError("No result came to be audited. Give calls of tools that only read.")
    home = (config.folder if config else Path()) / RUNS
    folder = out or home / f"audit-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
    return report.Audit(
        findings=[
            _reported(f, f.idea(read_only), folder) for f in audit(Context(found.samples, tools))
        ],
        results=len(found.samples),
        tools=len({sample.tool for sample in found.samples}),
        skipped=sorted(found.skipped),
    )


def _from_run(folder: Path) -> list[Sample]:
    if not (folder / STORE_NAME).exists():
        raise InputError(f"{folder}: this is no run. Give --run a run's folder.")
    with closing(Store(folder / STORE_NAME)) as store:
        calls = [call for trace in store.unshaped_traces() for call in trace.calls]
    return [Sample.of(call) for call in calls if not call.blocked and call.result != NOT_RUN]


async def _call_live(
    config: Config, toolbox: Toolbox, sources: Sources, found: _Gathered, progress: Progress
) -> None:
    secrets = Secrets.of(config)

    async def call(tool: str, arguments: dict[str, Any]) -> Sample | None:
        # Even where rollouts may write, an audit only reads.
        if tool not in toolbox.read_only:
            found.skipped.add(tool)
            return None
        try:
            output = await toolbox.send(tool, arguments)
            blocks, structured = secrets.in_data([[*output.blocks], output.structured])
            return Sample(
                tool, arguments, replace(output, blocks=(*blocks,), structured=structured)
            )
        except Outage as outage:
            progress.warn(f"{outage}. That call is left out.")
            return None

    for name, server in config.servers.items() if sources.are_live else ():
        if server.tools:
            raise config.error(
                f"servers.{name}", "a tool file runs no calls. Audit --logs instead."
            )
    names = [tool["name"] for tool in toolbox.tools]
    for tool, arguments in read_calls(sources.calls, names) if sources.calls else ():
        found.samples += filter(None, [await call(tool, arguments)])
    good = {sample.tool: sample.arguments for sample in found.samples if not sample.failed}
    for listed in toolbox.tools if sources.probe else ():
        for arguments in probes(listed, good.get(listed["name"])):
            found.samples += filter(None, [await call(listed["name"], arguments)])


def _reported(finding: Finding, idea: Idea | None, folder: Path) -> report.Finding:
    example, path = finding.example, idea and folder / f"{idea.name}.md"
    if idea and path:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if not path.exists():  # It may be an engineer's by now.
                write_text(path, as_file(idea))
        except OSError as error:
            raise Incomplete(
                f"{folder}: cannot write ({error.strerror}). Use another --out."
            ) from None
    return report.Finding(
        rule=finding.rule.name,
        tool=finding.tool,
        why=finding.worst.why,
        fix=finding.rule.fix,
        hits=finding.hits,
        results=finding.results,
        tokens=finding.tokens,
        example=report.Example(arguments=example.arguments, result=example.text[: report.EXCERPT]),
        idea=str(path) if path else None,
    )
