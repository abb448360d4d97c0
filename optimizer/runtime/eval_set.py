"""Reads a config's cases and scorers, and checks them before anything is spent."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from optimizer.config import Config, EvalConfig
from optimizer.conversations.conversation import Sample
from optimizer.errors import some
from optimizer.evals.cases import Case
from optimizer.evals.loading import (
    Reading,
    check_expected_tools,
    is_odd_date,
    is_prose,
    read_eval_files,
)
from optimizer.evals.scorers.python_function import FunctionScorer
from optimizer.evals.scorers.registry import is_matched
from optimizer.evals.steps.building import cases_of
from optimizer.evals.steps.recorded_text import without_surface
from optimizer.evals.steps.step_case import StepCase
from optimizer.models.prices import price_of_agents
from optimizer.progress import Progress
from optimizer.report.wording import count
from optimizer.runs.result import FEW_CASES
from optimizer.runtime.project import Project, read_sample
from optimizer.surface.stripping import Outline

# Unlike those that are refused, these may as well be notes on the question.
_MAY_BE_FOR_SCORING = re.compile(
    r"expect|gold|correct|ref|answer"
    r"|(?:weight|match|pattern|keywords|aliases|alternatives|skip|disabled|enabled)$",
    re.I,
)


@dataclass(frozen=True)
class EvalSet:
    cases: Sequence[Case]
    functions: dict[str, FunctionScorer]
    remarks: Sequence[str] = ()
    steps: Sequence[StepCase] = ()
    """From `eval.traces`, once `with_steps` has read them."""
    sample: Sample | None = None
    steps_decide: bool = False
    """There are no `eval.cases`, so the steps are the cases and the verdict is on them."""

    @property
    def unit(self) -> str:
        return "step" if self.steps_decide else "task"

    @property
    def search_steps(self) -> Sequence[StepCase]:
        """The steps that the search runs in place of the cases, where there are both."""
        return () if self.steps_decide else self.steps

    @property
    def is_judged(self) -> bool:
        """Whether a judge has work, if there is one. It decides replies that are unclear."""
        return self.is_matched or any(case.judge or case.is_unlabelled for case in self.cases)

    @property
    def is_matched(self) -> bool:
        return any(map(is_matched, self.cases))


def read_eval(config: Config) -> EvalSet:
    """Also checks all that can be checked before a server starts."""
    price_of_agents(config)
    settings = config.need_eval()
    reading = read_eval_files(settings, config.judge is not None) if settings.cases else Reading()
    functions = {}
    for case in reading.cases:
        where = f'{settings.cases}, case "{case.id}"'
        if case.judge and config.judge is None:
            raise config.error("[judge]", f"missing, and {where} needs it. Add it, with a model.")
        if case.scorer and case.scorer not in functions:
            where = f"{config.path}: eval.scorer" if case.scorer == settings.scorer else where
            functions[case.scorer] = FunctionScorer(case.scorer, config.folder, where)
    return EvalSet(reading.cases, functions, remarks(reading, settings))


def with_steps(
    eval_set: EvalSet, project: Project, for_search: bool = False, old: Project | None = None
) -> EvalSet:
    """Adds the steps of `eval.traces`, which depend on the tools. Beside cases, only a search
    needs them. `old` is what the project is compared with.
    """
    settings, outline = project.config.need_eval(), project.outline
    if settings.traces is None or (eval_set.cases and not for_search):
        return eval_set
    if old:  # The steps must also show the loss of a tool or a text that only it has.
        tools = tuple({**old.outline.tools, **outline.tools}.values())
        outline = Outline(replace(outline.surface, tools=tools))
    sample = project.sample or read_sample(project.config, outline.tools, len(eval_set.cases))
    recorded = without_surface(sample.steps, old.outline) if old else sample.steps
    steps = cases_of(recorded, outline, project.toolbox.read_only, settings.share_traces)
    said = [*eval_set.remarks, *sample.remarks]
    if project.sample and (changed := some(sample.changed_tools)):
        said.append(f"The traces record {changed} in several forms. The last one read is used.")
    return replace(
        eval_set,
        cases=eval_set.cases or steps,
        remarks=said,
        steps=steps,
        sample=sample,
        steps_decide=not eval_set.cases,
    )


def remarks(reading: Reading, settings: EvalConfig) -> list[str]:
    """Returns warnings about cases that may not be scored as their author expects."""
    alone = [case.id for case in reading.cases if case.is_unlabelled]
    prose = [case.id for case in reading.cases if is_prose(case)]
    dates = [case.id for case in reading.cases if is_odd_date(case)]
    meant = [name for name in reading.unused if _MAY_BE_FOR_SCORING.match(name)]
    waiting = [case.id for case in reading.waiting]
    said = [
        (dates, "The answers of {} look like dates, and match only as typed. Write 2026-01-31."),
        (alone, "With nothing to score, these are judged against the original's answer: {}."),
        (prose, "No reply will repeat the long answers of {}. Set eval.rubric, and add a [judge]."),
        (meant, "These keys of the cases are not scored: {}. eval.columns maps such names."),
        (settings.ignore_assertions, "These kinds of assertion are left out: {}."),
        (waiting, "These drafts do not count until they are accepted: {}."),
    ]
    return reading.warnings + [text.format(some(names)) for names, text in said if names]


def check_fit(project: Project, eval_set: EvalSet, progress: Progress) -> None:
    """Checks that these cases can be passed with these tools."""
    config, toolbox, cases = project.config, project.toolbox, eval_set.cases
    for remark in eval_set.remarks:
        progress.warn(remark)
    if sample := eval_set.sample:
        failed = f" {sample.failed:,} that ended in failure are left out." * bool(sample.failed)
        read = (
            f"{count(sample.steps_read, 'step')} in {count(sample.conversations, 'conversation')}"
        )
        progress.note(f"The traces have {read}.{failed} {len(sample.steps):,} steps are sampled.")
        groups = len({step.group for step in sample.steps})
        # For few steps, the command has its own warning.
        if not config.need_eval().cases and groups < FEW_CASES <= len(sample.steps):
            few = f"The steps are of only {count(groups, 'conversation')}"
            progress.warn(f"{few}, so a result may not hold widely. Aim for {FEW_CASES} or more.")
    if (path := config.need_eval().cases) is None:
        return
    for warning in check_expected_tools(cases, project.outline.tools, path):
        progress.warn(warning)
    fix = 'List the tools that only read in read_only, or set writes = "allow".'
    if len(toolbox.blocked) == len(toolbox.tools):
        problem = "the write guard would block every tool, as none has readOnlyHint"
        if any(case.needs_answer and not case.results for case in cases):
            raise config.error(f"servers.{toolbox.servers[0].name}", f"{problem}. {fix}")
        progress.warn(f"{problem.capitalize()}. Calls are scored, but none is run.")
    elif toolbox.blocked:
        share = f"{len(toolbox.blocked)} of {len(toolbox.tools)} tools"
        progress.note(f"{share} may change data, so the write guard blocks their calls.")
