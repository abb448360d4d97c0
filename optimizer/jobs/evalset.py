"""A config's cases and scorers, checked before anything is spent."""

from collections.abc import Sequence
from dataclasses import dataclass

from optimizer.config import Config
from optimizer.evals.cases import Case
from optimizer.evals.functions import FunctionScorer
from optimizer.evals.reader import check_expected_tools, read_cases
from optimizer.jobs.progress import Progress
from optimizer.jobs.project import Project
from optimizer.models.prices import price_of_agents


@dataclass(frozen=True)
class Eval:
    cases: Sequence[Case]
    functions: dict[str, FunctionScorer]

    @property
    def is_judged(self) -> bool:
        return any(case.judge for case in self.cases)


def read_eval(config: Config) -> Eval:
    """All that can be checked before a server starts."""
    price_of_agents(config)
    settings = config.need_eval()
    cases = read_cases(settings.cases, settings.scorer)
    functions = {}
    for case in cases:
        where = f'{settings.cases}, case "{case.id}"'
        if case.judge and config.judge is None:
            raise config.error("[judge]", f"missing, and {where} needs it. Add it, with a model.")
        if case.scorer and case.scorer not in functions:
            where = f"{config.path}: eval.scorer" if case.scorer == settings.scorer else where
            functions[case.scorer] = FunctionScorer(case.scorer, config.folder, where)
    return Eval(cases, functions)


def check_fit(project: Project, cases: Sequence[Case], progress: Progress) -> None:
    """Whether these cases can be passed with these tools."""
    config, toolbox = project.config, project.toolbox
    check_expected_tools(cases, project.outline.tools, config.need_eval().cases)
    fix = 'List the tools that only read in read_only, or set writes = "allow".'
    if len(toolbox.blocked) == len(toolbox.tools):
        problem = "the write guard would block every tool, as none has readOnlyHint"
        if any(case.needs_answer for case in cases):
            raise config.error(f"servers.{toolbox.servers[0].name}", f"{problem}. {fix}")
        progress.warn(f"{problem.capitalize()}. Calls are scored, but none is run.")
    elif toolbox.blocked:
        progress.note(
            f"The write guard blocks {len(toolbox.blocked)} of {len(toolbox.tools)} tools."
        )
