"""Starts Python scripts as forks of a process that has their libraries loaded.

Importing the SDKs takes most of the time of a short command, and the tests start hundreds. A
script gets its caller's arguments, folder, environment and standard streams, and ends with it.
Signals are not passed on, so tests of those start the real command.
"""

import json
import os
import socket
import sys

LIBRARIES = """
    anthropic genai_prices.data mcp.server.lowlevel mcp.server.stdio openai.resources optimizer.cli
    httpcore2 openai.resources.chat openai.resources.responses optimizer.servers.connection
    optimizer.commands.run scipy.cluster.hierarchy scipy.sparse uvicorn anyio._backends._asyncio
    optimizer.models.providers.openai_chat optimizer.models.providers.openai_responses scipy.special
"""
address = None
"""Of the warm process, while there is one."""


def python(script):
    """The command that runs the script."""
    through = ["-IS", __file__, address] if address else []
    return [sys.executable, *through, str(script)]


def ask(address, arguments):
    with socket.socket(socket.AF_UNIX) as link:
        link.connect(address)
        socket.send_fds(link, [b"."], [0, 1, 2])
        link.sendall(
            json.dumps([arguments, os.path.realpath("."), {**os.environ}]).encode() + b"\n"
        )
        sys.exit(link.recv(1)[0])


def serve(address):
    import gc
    import importlib

    with socket.create_server(address, family=socket.AF_UNIX) as listener:
        for name in LIBRARIES.split():
            importlib.import_module(name)
        pages = importlib.import_module("optimizer.report.html").environment()
        for name in pages.list_templates(["html"]):
            pages.get_template(name)
        gc.freeze()
        link = listener.accept()[0]
        while os.fork():
            link.close()
            link = listener.accept()[0]
    streams = socket.recv_fds(link, 1, 3)[1]
    sys.argv, folder, variables = json.loads(link.makefile().readline())
    if child := os.fork():
        watch(child, link)
    link.close()
    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    added = filter(None, variables.get("PYTHONPATH", "").split(os.pathsep))
    sys.path[:1] = [os.path.split(sys.argv[0])[0], *added]
    run_and_exit(sys.argv[0])


def run_and_exit(script):
    """Ends as Python does, but frees no module: that would copy most pages of the warm process."""
    import atexit
    import runpy
    import threading

    status = 0
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as end:
        if not isinstance(status := end.code or 0, int):
            raise
    threading._shutdown()
    atexit._run_exitfuncs()
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(status)


def watch(child, link):
    import signal
    import threading

    def end_with_the_caller():
        link.recv(1)
        os.kill(child, signal.SIGKILL)

    threading.Thread(target=end_with_the_caller, daemon=True).start()
    try:
        link.send(bytes([os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) % 256]))
    finally:
        os._exit(0)


if __name__ == "__main__":
    ask(sys.argv[1], sys.argv[2:]) if sys.argv[2:] else serve(sys.argv[1])
