"""`ablation.json`: the result of a leave-one-out study. Keys are only ever added."""

from typing import Literal

from pydantic import BaseModel

from optimizer.ablation.arms import Baseline
from optimizer.ablation.effects import LeftOut, Measure
from optimizer.ablation.tool_use import ToolUse
from optimizer.rollouts.rollout import Spent

FORMAT = 1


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
    unit: str = "task"
    """It is "step" where the cases are recorded steps."""

    def against(self, baseline: Baseline) -> list[LeftOut]:
        return [arm for arm in self.arms if arm.baseline == baseline]
