"""`stripback cases draft`: new cases, each of which the agent has passed once."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pydantic import ValidationError

from optimizer.commands import cases_draft_sources as sources
from optimizer.commands.cases_check import coverage_by_case, held_under
from optimizer.config import Config, ModelConfig
from optimizer.config.secrets import Secrets
from optimizer.errors import Incomplete, InputError, one_line
from optimizer.evals.cases import Case
from optimizer.evals.drafts import add_drafts
from optimizer.evals.loading import drafts_path, read_eval_files
from optimizer.progress import Progress
from optimizer.rollouts.concurrency import gather_all
from optimizer.rollouts.rollout import Draw, Spent
from optimizer.runtime.eval_set import EvalSet
from optimizer.runtime.project import open_project
from optimizer.runtime.session import Session, open_session
from optimizer.validation import explain

FROM_A_LOG = "an agent, in a log"


@dataclass(frozen=True)
class Drafted:
    path: Path
    cases: list[Case]
    dropped: list[str]
    """The reason for each draft that was dropped."""
    spent: Spent
    stopped: str | None


async def draft(config: Config, logs: Sequence[Path], number: int, progress: Progress) -> Drafted:
    reading = read_eval_files(config.need_eval(), config.judge is not None, may_be_empty=True)
    known, path = [*reading.cases, *reading.waiting], drafts_path(config.need_eval().need_cases())
    config = (config if logs else _with_a_writer(config)).without_cluster()
    async with open_project(config) as project:
        held, covered = held_under(project, known, coverage_by_case(config, known).values())
        logged = sources.from_logs(project, logs, covered, [case.question for case in known])
        if logs and not logged:
            raise InputError(
                f"{logs[0]}: its conversations are cases already, or call other tools."
            )
        async with open_session(project, EvalSet((), {}), progress, propose=not logs) as session:
            drafter, stopped = _Drafter(session, known), None
            progress.stage("drafting cases")
            try:
                if logs:
                    await gather_all(drafter.try_out(one, FROM_A_LOG) for one in logged[:number])
                else:
                    await drafter.have_written(sources.briefs(project, held, number))
            except Incomplete as stop:
                stopped = str(stop)
            finally:  # What was paid for is saved after an interrupt too.
                cases = sorted(
                    drafter.passed, key=lambda c: (c.id.rpartition("-")[0], len(c.id), c.id)
                )
                if cases:
                    add_drafts(path, cases)
            return Drafted(path, cases, drafter.dropped, session.store.spent(), stopped)


def _with_a_writer(config: Config) -> Config:
    """With no proposer, the agent's model writes."""
    if config.proposer:
        return config
    if (agent := config.need_agent()).is_own:
        raise config.error("[proposer]", "missing. Add it, with a model, or draft from --logs.")
    shared = agent.model_dump(include={*ModelConfig.model_fields}, exclude_unset=True)
    return config.model_copy(update={"proposer": ModelConfig.model_validate(shared)})


class _Drafter:
    def __init__(self, session: Session, known: Sequence[Case]) -> None:
        self._session, self._project = session, session.project
        self._secrets = Secrets.credentials_of(session.project.config)
        self._ids = {case.id for case in known}
        self._questions = {case.question for case in known}
        self._by_tool: dict[str, list[str]] = defaultdict(list)
        for case in known:
            for call in case.calls or ():
                self._by_tool[call.tool].append(case.question)
        self.passed: list[Case] = []
        self.dropped: list[str] = []

    async def have_written(self, briefs: Sequence[sources.Brief]) -> None:
        """A tool's drafts are written in turn, so that each knows the others."""
        settings = self._project.config.proposer
        assert settings
        slots = asyncio.Semaphore(self._project.config.search.concurrency)

        async def for_tool(tool: str) -> None:
            for brief in (brief for brief in briefs if brief.tool == tool):
                async with slots:
                    written = await sources.write(self._session, brief, self._by_tool[tool])
                if isinstance(written, str):
                    self.dropped.append(f"{tool}: {written}")
                else:
                    self._by_tool[tool].append(written["question"])
                    await self.try_out(written, settings.model)

        await gather_all(map(for_tool, dict.fromkeys(brief.tool for brief in briefs)))

    async def try_out(self, record: sources.Record, author: str) -> None:
        tool = record["calls"][0]["tool"]
        name = next(name for n in count(1) if (name := f"{tool}-{n}") not in self._ids)
        try:
            case = Case.model_validate(
                self._secrets.in_data(record) | {"id": name, "written_by": author}
            )
        except ValidationError as error:
            self.dropped.append(f"{tool}: {explain(error, Case).rstrip('.')}")
            return
        problem = (
            "it is a case already" if case.question in self._questions else await self._fails(case)
        )
        if problem:
            self.dropped.append(f'{tool}: "{one_line(case.question, 80)}": {problem}')
        else:
            self.passed.append(case)

    async def _fails(self, case: Case) -> str | None:
        self._ids.add(case.id)
        self._questions.add(case.question)
        per_agent = self._session.rules.mix.per_agent([case])[:1]
        original = self._project.outline.original
        [rollout] = await self._session.runner.rollouts(original, per_agent, Draw("draft"))
        return rollout.error or (None if rollout.passed else "the agent failed it")
