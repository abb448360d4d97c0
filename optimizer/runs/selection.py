"""Makes `proxy.json`, `tools.json` and the patch's state for a reviewer's selection."""

import hashlib
import os
from pathlib import Path

from optimizer.agents.protocol import prompt_for
from optimizer.config import Config
from optimizer.files import digest
from optimizer.runs.folder import RunFolder
from optimizer.runs.proxy_file import ProxyFile, ToolEdit
from optimizer.runs.review import PatchState, Unplaced
from optimizer.servers.edited_tools import carry_over
from optimizer.shaping.registry import actions_of
from optimizer.shaping.shaper import Shaper
from optimizer.source.patch import Patch
from optimizer.templates import Prompts


def proxy_of(run: RunFolder, config: Config) -> ProxyFile:
    assert run.record.proxy
    proxy, selection, original = run.record.proxy.model_copy(), run.selection, run.record.surface
    if run.is_altered:
        surface, actions = run.outline.render(selection), actions_of(selection.edits)
        listed = {tool["name"]: digest(tool) for tool in original.tools}
        live = list(original.tools)
        if any(action.kind == "server" for _, action in actions):
            live = proxy.tools
        elif proxy.commands:
            proxy.commands, proxy.upstream = {}, listed
            proxy.upstream_instructions = digest(original.instructions)
        changed = [name for name, sha in proxy.upstream.items() if listed.get(name) != sha]
        tools, actions = carry_over(live, changed, surface.tools, actions)
        proxy.tools, proxy.edits = list(tools), [ToolEdit.of(*pair) for pair in actions]
        proxy.instructions = surface.instructions
        proxy.prompt = prompt_for(surface, Prompts(config.search.prompts))
    if (applied := run.review.applied) and not proxy.commands:
        proxy.upstream = applied.upstream
        proxy.upstream_instructions = applied.upstream_instructions
    proxy.verdict = run.measurement.verdict if run.measurement else None
    proxy.is_altered = run.is_altered
    return proxy


def tools_of(run: RunFolder, proxy: ProxyFile) -> dict[str, object]:
    """Returns the contents of `tools.json`."""
    surface = run.outline.render(run.selection)
    tools = Shaper(proxy.tools, proxy.actions(), proxy.read_only).tools
    shipping: dict[str, object] = {"instructions": surface.instructions, "tools": tools}
    if run.record.surface.system_prompt or surface.system_prompt:
        shipping["system_prompt"] = surface.system_prompt
    if surface.skills:
        shipping["skills"] = surface.skill_files
    return shipping


def changed_sources(run: RunFolder, config: Config) -> list[str]:
    def sha(path: Path) -> str | None:
        return hashlib.sha256(path.read_bytes()).hexdigest() if path.is_file() else None

    return [name for name, was in run.record.sources.items() if sha(config.folder / name) != was]


def state_of(patch: Patch, config: Config) -> PatchState:
    return PatchState(
        files=[os.path.relpath(file.path, config.folder) for file in patch.files],
        placed=len(patch.placed),
        generated=len(patch.generated),
        unplaced=[
            Unplaced(target=one.place.target, before=one.before, after=one.after, reason=one.reason)
            for one in patch.unplaced
        ],
    )
