"""`stripback cases check`: what was read, and which text the cases cover."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from pydantic import BaseModel

from optimizer.config import Config, EvalConfig, load_config
from optimizer.evals.cases import Case
from optimizer.evals.loading import check_expected_tools, read_eval_files
from optimizer.evals.readers.registry import READERS
from optimizer.evals.steps.step_case import coverage_of
from optimizer.evaluation.untested import Untested, untested_of
from optimizer.rollouts.agent_mix import AgentMix
from optimizer.rules.finder import rules_by_classifier
from optimizer.runs import history
from optimizer.runs.handover import Handover
from optimizer.runtime.eval_set import EvalSet, remarks, with_steps
from optimizer.runtime.project import Project, open_project
from optimizer.surface.held_text import Coverage, Held, hold

_SCORING_KEYS = (
    "answer",
    "calls",
    "forbidden",
    "permitted",
    "max_calls",
    "checks",
    "judge",
    "scorer",
)
_KEYS = (*_SCORING_KEYS, "messages", "results", "written_by")
_OTHER_TABLES = (
    ".xls",
    ".xlsb",
    ".ods",
    ".numbers",
    ".parquet",
)  # Not read, but not configs either.


class ToolCoverage(BaseModel):
    name: str
    cases: int
    parameters: list[str]
    """Those that some case passes."""
    tokens: int
    untested_tokens: int


class CasesReport(BaseModel):
    file: str
    cases: int
    unit: str = "task"
    """It is "step" where the cases are recorded steps."""
    drafts: int
    """Not yet accepted."""
    having: dict[str, int]
    """By key, the number of cases that have it."""
    unused: dict[str, int]
    remarks: list[str]
    read: list[dict[str, object]]
    # The rest needs a server.
    tools: list[ToolCoverage] = []
    untested: Untested | None = None
    tokens: dict[str, int] = {}
    """Of the instructions: `covered`, `untested`, `protected` and `pinned`."""
    unknown: int = 0
    """Cases whose calls only a run can show."""


async def check_cases(path: Path) -> CasesReport:
    """`path` is a config, or a file of cases."""
    is_cases = path.suffix.lower() in (*READERS, *_OTHER_TABLES)
    config = Config(eval=EvalConfig(cases=path)) if is_cases else load_config(path)
    settings = config.need_eval()
    if settings.cases is None:
        return await _check_steps(config)
    reading = read_eval_files(settings, judged=None if is_cases else config.judge is not None)
    cases = reading.cases
    having = Counter(key for case in cases for key in _KEYS if getattr(case, key) is not None)
    checked = CasesReport(
        file=str(settings.cases),
        cases=len(cases),
        drafts=len(reading.waiting),
        having={key: having[key] for key in _KEYS if having[key]},
        unused=reading.unused,
        remarks=remarks(reading, settings),
        read=[case.model_dump(mode="json", exclude_none=True) for case in cases],
    )
    if having["judge"] and config.judge is None:
        checked.remarks.append("The cases with a rubric can run only with a [judge] in the config.")
    if config.servers:
        async with open_project(config) as project:
            checked.remarks += check_expected_tools(
                cases, project.outline.tools, settings.need_cases()
            )
            _add_coverage(checked, project, cases)
    return checked


async def _check_steps(config: Config) -> CasesReport:
    async with open_project(config) as project:
        eval_set = with_steps(EvalSet((), {}), project)
    steps, shown = eval_set.steps, {"id", "group", "recorded", "succeeded"}
    checked = CasesReport(
        file=str(config.need_eval().traces),
        cases=len(steps),
        unit=eval_set.unit,
        drafts=0,
        having={"calls": sum(bool(step.recorded) for step in steps)},
        unused={},
        remarks=[*eval_set.remarks],
        read=[s.model_dump(mode="json", include=shown) | {"where": s.replay.where} for s in steps],
    )
    _add_coverage(checked, project, [step.as_recorded() for step in steps])
    return checked


def coverage_by_case(config: Config, cases: Sequence[Case]) -> dict[str, Coverage | None]:
    """Returns what each case expects, with what the original called for it in the last run."""
    last = history.last_finished(config, config.folder / history.RUNS / "next")
    memory = last and Handover.read(last).memory
    mix = AgentMix.of(config) if config.any_agent else AgentMix()
    found: dict[str, Coverage | None] = {}
    for case in cases:
        notes = [memory.of_case(per_agent) for per_agent in mix.per_agent([case])] if memory else []
        seen = [note.touched for note in notes if note and note.touched]
        own = Coverage(case.expected, seen)
        found[case.id] = own if seen or case.calls is not None else None
    return found


def held_under(
    project: Project, cases: Sequence[Case], each: Iterable[Coverage | None]
) -> tuple[list[Held], Coverage]:
    """Returns the held text and the total coverage, as if `search.untested` were keep."""
    total = coverage_of(cases, (one.paths for one in each if one))
    keeping = project.config.search.model_copy(update={"untested": "keep"})
    rules = rules_by_classifier(project.outline.instructions)
    return hold(project.outline, total, keeping, rules)[0], total


def _add_coverage(checked: CasesReport, project: Project, cases: Sequence[Case]) -> None:
    outline, each = project.outline, [*coverage_by_case(project.config, cases).values()]
    held, total = held_under(project, cases, each)
    uses = Counter(tool for one in filter(None, each) for tool in one.paths)
    tokens = outline.tokens_by_owner(outline.instructions)
    untested = outline.tokens_by_owner(one.instruction for one in held if one.reason == "untested")
    checked.tools = [
        ToolCoverage(
            name=name,
            cases=uses[name],
            parameters=sorted(".".join(path) for path in total.paths.get(name, ()) if path),
            tokens=tokens[f"tool:{name}"],
            untested_tokens=untested[f"tool:{name}"],
        )
        for name in outline.tools
    ]
    by_reason = Counter[str]()
    for one in held:
        by_reason[one.reason] += one.instruction.tokens
    checked.tokens = {"covered": tokens.total() - by_reason.total(), **by_reason}
    checked.untested, checked.unknown = untested_of(outline, total), each.count(None)
