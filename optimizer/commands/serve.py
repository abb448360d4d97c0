"""`stripback serve`: a run's tools, in front of the real servers."""

from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from optimizer.config import Config
from optimizer.files import digest
from optimizer.progress import Progress
from optimizer.runs.folder import config_of
from optimizer.runs.proxy_file import ProxyFile
from optimizer.servers.edited_tools import EditedTools
from optimizer.servers.http_server import listen
from optimizer.servers.proxy import Proxy, over_http, over_stdio
from optimizer.servers.toolbox import Toolbox, open_toolbox, with_command

LOOPBACK = ("127.0.0.1", "localhost", "::1")


@dataclass(frozen=True)
class Address:
    host: str
    port: int


async def serve(
    folder: Path, config_path: Path | None, http: Address | None, progress: Progress
) -> None:
    run = ProxyFile.read(folder)
    config = _config(run, folder, config_path)
    if run.caution:
        progress.warn(f"{folder}: {run.caution}")
    said: set[str] = set()

    def edited_tools_of(toolbox: Toolbox) -> EditedTools:
        edited_tools = EditedTools(toolbox, run.tools, run.actions(), run.upstream)
        news = [
            f"{name} {'has changed' if name in run.upstream else 'is new'} since the run, "
            "so it is served as it is."
            for name in edited_tools.changed
        ]
        for warning in [*news, *(f"{name} is gone since the run." for name in edited_tools.gone)]:
            if warning not in said:
                said.add(warning)
                progress.warn(warning)
        return edited_tools

    with ExitStack() as stack:
        listener = stack.enter_context(listen(http.host, http.port)) if http else None
        async with open_toolbox(config, strict=False) as toolbox:
            instructions = run.instructions
            if digest(toolbox.instructions) != run.upstream_instructions:
                progress.warn(
                    "The instructions have changed since the run, so they are served unedited."
                )
                instructions = toolbox.instructions

            async def refresh() -> EditedTools:
                return edited_tools_of(await toolbox.listed_again())

            server = await Proxy(edited_tools_of(toolbox), refresh).server(instructions)
            if not (http and listener):
                return await over_stdio(server)
            if http.host not in LOOPBACK:
                progress.warn("The proxy asks for no token, and calls upstream with yours.")
            host = f"[{http.host}]" if ":" in http.host else http.host
            progress.note(f"Serving http://{host}:{listener.getsockname()[1]}/mcp")
            return await over_http(server, listener, http.host)


def _config(run: ProxyFile, folder: Path, given: Path | None) -> Config:
    config = config_of(folder, run.config, given)
    for name, server in config.servers.items():
        if name in run.commands:
            config = with_command(config, name, run.commands[name])
        elif server.tools:
            raise config.error(
                f"servers.{name}", "a tool file runs no calls. Give a command or a url."
            )
    return config
