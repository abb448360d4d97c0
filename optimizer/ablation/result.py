"""`ablation.json`: the result of a leave-one-out study. Keys are only ever added."""

from statistics import fmean
from typing import Literal, get_args

from pydantic import BaseModel

from optimizer.ablation.arms import Arm, Baseline, Kind
from optimizer.ablation.effects import MEASURES, Contrast, Effect, Measure, OwnCases, case_means
from optimizer.ablation.study import Findings
from optimizer.ablation.tool_use import ToolUse, tool_use
from optimizer.rollouts.rollout import Spent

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
    tools: list[ToolUse] = []
    errors: dict[str, int] = {}
    blocked: dict[str, int] = {}

    def against(self, baseline: Baseline) -> list[LeftOut]:
        return [arm for arm in self.arms if arm.baseline == baseline]


def with_findings(ablation: Ablation, findings: Findings, tools: list[str]) -> Ablation:
    by_kind = sorted(findings.arms, key=lambda found: get_args(Kind).index(found[0].kind))
    baselines = {
        name: {measure: fmean(case_means(samples, measure).values()) for measure in MEASURES}
        for name, samples in findings.baselines.items()
    }
    arms = [_left_out(*found) for found in by_kind]
    needed = [arm.hidden[0] for arm in arms if len(arm.hidden) == 1 and arm.is_missed]
    uses = tool_use(tools, findings.attempts, needed)
    found = {"stopped": None, "baselines": baselines, "arms": arms, "tools": uses}
    return ablation.model_copy(update=found)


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
