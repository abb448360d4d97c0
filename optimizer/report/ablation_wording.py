"""Formats an ablation study, the same on the terminal, in the report and in the plot."""

from collections.abc import Sequence

from optimizer.ablation.arms import Baseline
from optimizer.ablation.effects import Effect, LeftOut, Measure
from optimizer.ablation.result import Ablation
from optimizer.errors import some
from optimizer.report import wording
from optimizer.report.limits import faults
from optimizer.runs.result import FEW_CASES

COLUMNS: dict[Measure, tuple[str, str]] = {
    "score": ("score", "points"),
    "cost": ("cost", "%"),
    "seconds": ("latency", "%"),
    "turns": ("turns", "a task"),
    "calls": ("calls", "a task"),
}
_MAX_NAMED = 12


def label(arm: LeftOut, most: int = 60) -> str:
    name = " ".join(arm.name.split())
    name = name if len(name) <= most else name[: most - 1] + "…"
    return f'"{name}"' if arm.kind == "edits" else name


def in_units(effect: Effect, measure: Measure) -> list[float]:
    """The change in the column's unit, followed by its bounds if it has any."""
    factor = 100.0 if measure == "score" else 1.0
    if COLUMNS[measure][1] == "%":
        factor = 100 / effect.control if effect.control else 0.0
    return [factor * value for value in (effect.change, *(effect.interval or ()))]


def figures(effect: Effect, measure: Measure) -> list[str]:
    return [_signed(value, measure) for value in in_units(effect, measure)]


def baseline(ablation: Ablation, name: Baseline) -> str:
    means = ablation.baselines[name]
    in_usd = ablation.cost_unit == "usd"
    cost = f"${means['cost']:.5f}" if in_usd else f"{means['cost']:,.0f} tokens"
    return (
        f"Left out of the {name}, which scores {means['score']:.0%} with {cost}, "
        f"{means['seconds']:.1f} s, {means['turns']:.1f} turns and "
        f"{means['calls']:.1f} calls a {ablation.unit}"
    )


def headline(ablation: Ablation) -> str:
    if ablation.stopped:
        return f"Incomplete. {ablation.stopped} To resume, run the same command again."
    losing = [arm for arm in ablation.arms if _moves(arm, -1) or _own_cases_lose(arm)]
    said = f"The score falls without: {_labels(losing)}."
    if not losing:
        said = "Nothing that was left out lowers the score by more than noise could explain."
    if gaining := [arm for arm in ablation.arms if _moves(arm, +1)]:
        said += f" It rises without: {_labels(gaining)}."
    return said


def findings(ablation: Ablation) -> list[str]:
    said = []
    for arm in ablation.arms:
        if arm.kind == "bare":
            said.append(
                f"With all text removed, the score changes by {_change(arm, 'score')}, "
                f"and the cost by {_change(arm, 'cost')}."
            )
        elif _own_cases_lose(arm) and not _moves(arm, -1):
            said.append(f"{label(arm)} is needed by its own cases: {own_cases(arm)}.")
    for tool in ablation.tools:
        if "abandoned" in tool.flags:
            said.append(
                f"{tool.name} is called and then abandoned: in {tool.abandoned:,} of the "
                f"{tool.called:,} rollouts that called it, the agent went on to another tool and "
                "quoted nothing from it."
            )
    if rare := [tool for tool in ablation.tools if "rare" in tool.flags]:
        shares = [f"{tool.name} ({tool.called:,} of {tool.rollouts:,} rollouts)" for tool in rare]
        said.append(f"Rarely called: {some(shares, _MAX_NAMED)}.")
    if uncalled := [tool.name for tool in ablation.tools if "uncalled" in tool.flags]:
        said.append(f"Never called, so this eval does not test them: {some(uncalled, _MAX_NAMED)}.")
    return said


def own_cases(arm: LeftOut) -> str:
    if not (own := arm.own_cases):
        return ""
    return "{} of {} trials pass with it, and {} of {} without".format(*own.with_it, *own.without)


def correction(ablation: Ablation) -> str:
    return (
        f"after Holm's correction for {wording.count(len(ablation.arms), 'arm')}, at 5% for each "
        "measure. The 95% intervals are paired by case, and not corrected."
    )


def caveats(ablation: Ablation) -> list[str]:
    said = [
        "An unmarked change may be real too, and two things that replace each other both "
        "look needless."
    ]
    said += [wording.BY_STEP] * (ablation.unit == "step")
    if ablation.cases < FEW_CASES:
        said.append(f"Under {FEW_CASES} cases are few: only a large change can show.")
    if ablation.deterministic:
        said.append(
            "The agent is deterministic, so each pair ran once: this evidence is weaker, and "
            "neither latency nor an arm's own cases are marked."
        )
    return [*said, *faults(ablation.errors, ablation.blocked)]


def _signed(value: float, measure: Measure) -> str:
    digits = (abs(value) < 10) + (measure in ("turns", "calls"))
    return f"{value:+.{digits}f}" if round(value, digits) else "0"


def _change(arm: LeftOut, measure: Measure) -> str:
    change, *bounds = figures(arm.changes[measure], measure)
    unit = " points" if measure == "score" else "%"
    remarks = [" to ".join(bounds), "" if arm.changes[measure].real else "not beyond noise"]
    return f"{change}{unit} ({', '.join(filter(None, remarks))})"


def _moves(arm: LeftOut, direction: int) -> bool:
    return arm.changes["score"].real and arm.changes["score"].change * direction > 0


def _own_cases_lose(arm: LeftOut) -> bool:
    return bool(arm.own_cases and arm.own_cases.real)


def _labels(arms: Sequence[LeftOut]) -> str:
    return some([label(arm) for arm in arms], _MAX_NAMED)
