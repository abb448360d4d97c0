"""A real Dask scheduler and worker processes on loopback."""

import json
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from tests.support.projects import environment

DASK = str(Path(sys.executable).with_name("dask"))
ON_LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def dask_cluster(home, workers, threads=4):
    """Gives the address and the workers' processes. The worker numbered N has the key `key-N`."""
    with ExitStack() as stack:

        def start(*arguments, **variables):
            log = stack.enter_context((home / "dask.log").open("a"))
            env = environment(home, TMPDIR=str(home), **variables)
            command = [DASK, *arguments, *ON_LOOPBACK]
            process = subprocess.Popen(command, env=env, cwd=home, stdout=log, stderr=log)
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        file = home / "scheduler.json"
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", file)
        options = ["--scheduler-file", file, "--no-nanny", "--nthreads", str(threads)]
        processes = [start("worker", *options, OPENAI_API_KEY=f"key-{n}") for n in range(workers)]
        while (home / "dask.log").read_text().count("Registered to") < workers:
            assert all(p.poll() is None for p in (scheduler, *processes))
            time.sleep(0.1)
        yield json.loads(file.read_text())["address"], processes
