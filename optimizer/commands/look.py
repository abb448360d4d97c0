"""`stripback look`: what a surface costs and what a run could touch, with no model and no eval."""

import shlex
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from optimizer.commands.look_cost import monthly_cost
from optimizer.commands.look_findability import found_by_name
from optimizer.config import CONFIG_NAME, Config, ModelConfig, parse_config
from optimizer.errors import InputError
from optimizer.report.look import Finding, HeldKind, Look, NextStep
from optimizer.rules.finder import rules_by_classifier
from optimizer.runtime.patchable import patchable
from optimizer.runtime.project import Project, open_project
from optimizer.surface.edits import Edit, Place
from optimizer.surface.held_text import Coverage, hold, is_sent
from optimizer.surface.redundancy import find_redundant
from optimizer.surface.tool_rules import is_destructive


@dataclass(frozen=True)
class Traffic:
    requests: int
    """In a month."""
    model: str | None = None
    """In place of the config's."""


async def look(config: Config, traffic: Traffic) -> Look:
    model = _model(traffic)
    async with open_project(config) as project:
        pass
    return _look(project, model, traffic.requests, _steps_with_config(config))


async def look_at_tools(path: Path, traffic: Traffic) -> Look:
    model = _model(traffic)
    config = parse_config({"servers": {"main": {"tools": str(path)}}}, Path(CONFIG_NAME))
    try:
        async with open_project(config) as project:
            pass
    except InputError as error:
        if str(error).startswith(f"{config.path}: servers: "):
            raise InputError(f"{path}: it lists no tool. Name a file with at least one.") from None
        raise
    steps = _steps_to_a_config(["--tools", str(path)], traffic)
    return _look(project, model, traffic.requests, steps)


async def look_at_agents_config(path: Path, chosen: Sequence[str], traffic: Traffic) -> Look:
    from optimizer.commands.init import list_imported
    from optimizer.config.mcp_client_configs import import_servers

    model, imported = _model(traffic), import_servers(path, chosen, Path())
    config = parse_config({"servers": imported.servers}, Path(CONFIG_NAME))
    project = await list_imported(config, imported, path)
    options = ["--from", str(path), *(word for name in chosen for word in ("--server", name))]
    steps = _steps_to_a_config(options, traffic)
    return _look(project, model, traffic.requests, steps, imported.notes)


def _model(traffic: Traffic) -> ModelConfig | None:
    if traffic.model is None:
        return None
    try:
        return parse_config({"agent": {"model": traffic.model}}, Path(CONFIG_NAME)).agent
    except InputError as error:
        raise InputError(f"--model: {str(error).partition('agent.model: ')[2] or error}") from None


def _look(
    project: Project,
    model: ModelConfig | None,
    requests: int,
    steps: list[NextStep],
    notes: Sequence[str] = (),
) -> Look:
    config, outline = project.config, project.outline
    parts, cost = monthly_cost(project, model, requests)
    held = _held(project)
    destructive = (
        at.tool for (kind, _), own in held.items() if kind == "destructive" for at in own
    )
    return Look(
        instruction_tokens=outline.original.tokens,
        tools=len(outline.tools),
        parts=parts,
        cost=cost,
        redundant=[
            Finding(
                kind=one.kind, text=one.edit.text, targets=_targets(one.edit), tokens=one.tokens
            )
            for one in find_redundant(outline)
        ],
        held=sorted(
            (
                Finding(kind=kind, text=text, targets=_targets(edit), tokens=edit.tokens)
                for (kind, text), places in held.items()
                for edit in [Edit(text, tuple(places))]
            ),
            key=lambda one: -one.tokens,
        ),
        destructive_tools=sorted({*filter(None, destructive)}),
        holds_untested=config.search.untested == "keep",
        patchable=patchable(config, outline),
        next=steps,
        notes=[*notes],
        findability=found_by_name(project),
    )


def _targets(edit: Edit) -> list[str]:
    return [place.target for place in edit.places]


def _held(project: Project) -> dict[tuple[HeldKind, str], list[Place]]:
    """Returns the text that is held whatever the eval tests."""
    outline, search = (
        project.outline,
        project.config.search.model_copy(update={"untested": "strip"}),
    )
    sent = [edit for edit in outline.instructions if is_sent(edit.places[0])]
    rules = rules_by_classifier(sent) if search.protect else {}
    held, _ = hold(outline, Coverage([]), search, rules)
    found: dict[tuple[HeldKind, str], list[Place]] = defaultdict(list)
    for one in held:
        text = one.instruction.text
        for place in one.instruction.places:
            if one.reason == "protected":
                is_hinted = is_destructive(outline, place)
                found["destructive" if is_hinted else "rule", text].append(place)
            elif one.reason in ("pinned", "context"):
                found[one.reason, text].append(place)
    return found


def _steps_to_a_config(options: list[str], traffic: Traffic) -> list[NextStep]:
    words = ["stripback", "init", *options, *(["--model", traffic.model] if traffic.model else [])]
    command = shlex.join(words) + " --dir NEW_FOLDER" * Path(CONFIG_NAME).exists()
    return [
        NextStep(
            when="With logs of your agent, which serve as the eval",
            command=f"{command} --traces LOGS",
        ),
        NextStep(when="With an eval, or to write one", command=command),
    ]


def _steps_with_config(config: Config) -> list[NextStep]:
    path = "" if config.path == Path(CONFIG_NAME) else f" {shlex.quote(str(config.path))}"

    def step(when: str, command: str) -> NextStep:
        return NextStep(when=when, command=f"stripback {command}{path}")

    if config.any_agent is None:
        return [step('Add [agent] to the config, with model = "…". Then look again', "look")]
    named = [config.eval.cases, config.eval.traces] if config.eval else []
    if not any(
        file and (file.is_dir() or (file.is_file() and file.stat().st_size)) for file in named
    ):
        missing = " and ".join(str(file) for file in named if file)
        lack = f"Nothing is in {missing}." if missing else "There is no eval yet."
        logs = 'With logs of your agent, write traces = "LOGS" under [eval], and no cases. Then'
        needs = [
            *['cases = "cases.jsonl" under [eval]'] * (not (config.eval and config.eval.cases)),
            *["a [proposer]"] * (config.proposer is None),
        ]
        first = f"add {' and '.join(needs)}, and " * bool(needs)
        return [
            step(f"{lack} {logs}", "run --dry-run"),
            step(f"Or {first}have cases written", "cases draft"),
        ]
    from optimizer.runs import history

    folder = history.choose_folder(config, None)
    if history.is_begun(folder):
        return [step(f"To resume {folder}", "run")]
    if last := history.last_finished(config, folder):
        return [step(f"To see whether anything has changed since the run {last.name}", "check")]
    return [step("To see what it would cost to measure it", "run --dry-run")]
