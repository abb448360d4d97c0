"""`ablation.json`. Within a format, keys are only ever added."""

from statistics import fmean
from typing import Literal, get_args

from pydantic import BaseModel

from optimizer.ablation.arms import Arm, Baseline, Kind
from optimizer.ablation.effects import (
    MEASURES,
    Contrast,
    Effect,
    Measure,
    OwnCases,
    case_means,
)
from optimizer.ablation.study import Findings
from optimizer.ablation.tool_use import ToolUse, tool_use
from optimizer.runs.result import Spent

FORMAT = 1


class LeftOut(BaseModel):
    kind: Kind
    name: str
    baseline: Baseline
    hidden: list[str]
    target: str | None
    origin: str | None
    cases: int
    """Those that were scored on both sides."""
    changes: dict[Measure, Effect]
    own_cases: OwnCases | None

    @property
    def is_missed(self) -> bool:
        """Whether there is a sign, proved or not, that the agent needs it."""
        score, own = self.changes["score"], self.own_cases
        halved = own and own.without[0] / own.without[1] < own.with_it[0] / own.with_it[1] / 2
        return bool(halved or (own and own.real) or (score.real and score.change < 0))


class Tool(BaseModel):
    name: str
    rollouts: int
    called: int
    abandoned: int
    flags: list[Literal["uncalled", "rare", "abandoned"]]


class Ablation(BaseModel):
    format: int = FORMAT
    model: str
    deterministic: bool
    cases: int
    trials: int
    thorough: bool
    run: str | None
    cost_unit: Literal["usd", "tokens"]
    spent: Spent
    stopped: str | None
    """Why the study is incomplete. It then has no figures."""
    baselines: dict[Baseline, dict[Measure, float]] = {}
    arms: list[LeftOut] = []
    tools: list[Tool] = []
    errors: dict[str, int] = {}
    blocked: dict[str, int] = {}

    def against(self, baseline: Baseline) -> list[LeftOut]:
        return [arm for arm in self.arms if arm.baseline == baseline]

    def hiding(self, tool: str) -> LeftOut | None:
        return next((arm for arm in self.arms if arm.hidden == [tool]), None)


def with_findings(ablation: Ablation, findings: Findings, tools: list[str]) -> Ablation:
    by_kind = sorted(findings.arms, key=lambda found: get_args(Kind).index(found[0].kind))
    baselines = {
        name: {measure: fmean(case_means(samples, measure).values()) for measure in MEASURES}
        for name, samples in findings.baselines.items()
    }
    arms = [_left_out(*found) for found in by_kind]
    done = ablation.model_copy(update={"stopped": None, "baselines": baselines, "arms": arms})
    done.tools = [_tool(use, done.hiding(use.tool)) for use in tool_use(tools, findings.attempts)]
    return done


def _left_out(arm: Arm, found: Contrast) -> LeftOut:
    return LeftOut(
        kind=arm.kind,
        name=arm.name,
        baseline=arm.baseline,
        hidden=sorted(arm.candidate.hidden),
        target=arm.edit.target if arm.edit else None,
        origin=arm.edit.origin if arm.edit else None,
        cases=found.cases,
        changes=dict(found.effects),
        own_cases=found.own,
    )


def _tool(use: ToolUse, hidden: LeftOut | None) -> Tool:
    tool = Tool(
        name=use.tool, rollouts=use.rollouts, called=use.called, abandoned=use.abandoned, flags=[]
    )
    if use.is_rare:
        tool.flags.append("rare" if use.called else "uncalled")
    # A result can be used without being quoted, as in a sum. Hiding the tool tells.
    if use.is_abandoned and not (hidden and hidden.is_missed):
        tool.flags.append("abandoned")
    return tool
