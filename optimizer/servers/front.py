"""Optimized tools in front of live ones: what a rollout's agent and a proxy's client both get."""

from collections.abc import Iterable, Mapping, Sequence

from optimizer.servers.toolbox import Toolbox
from optimizer.shaping.action import Arguments
from optimizer.shaping.kinds import ToolAction
from optimizer.shaping.shaper import Shaper
from optimizer.surface.surface import Tool
from optimizer.trace import Call


class Front:
    def __init__(
        self,
        toolbox: Toolbox,
        tools: Sequence[Tool],
        actions: Iterable[ToolAction] = (),
        made_for: Mapping[str, str] | None = None,
    ) -> None:
        """`made_for` has the digests of the live tools that `tools` and `actions` were made for.

        A tool that has changed since then, or is new, stays as its server lists it.
        """
        self.toolbox = toolbox
        known, live = made_for or toolbox.digests, toolbox.digests
        self.changed = [name for name in live if known.get(name) != live[name]]
        self.gone = [name for name in known if name not in live]
        ours = {tool["name"]: tool for tool in tools if tool["name"] in live}
        ours |= {tool["name"]: tool for tool in toolbox.tools if tool["name"] in self.changed}
        self.unshaped = tuple(ours[name] for name in live if name in ours)
        self.actions = [
            (name, action)
            for name, action in actions
            if name in live and name not in self.changed and action.kind != "server"
        ]
        self.shaper = Shaper(self.unshaped, self.actions, toolbox.read_only)

    async def call(self, name: str, arguments: Arguments) -> Call:
        """The call is noted as the server got it, so that cases hold under any renaming."""
        output = await self.shaper.call(name, arguments, self.toolbox.send)
        tool, real = self.shaper.real_call(name, arguments)
        return Call(tool, real, output.shown, output.is_error, output.blocked)
