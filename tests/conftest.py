import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from tests.support import fork_server
from tests.support.finished_run import finished_shop, shop_copy  # noqa: F401
from tests.support.loopback_model import LoopbackModel
from tests.support.projects import environment

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def warm_process():
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    with tempfile.TemporaryDirectory() as home:
        address = Path(home, "warm")
        command = [sys.executable, fork_server.__file__, address]
        with subprocess.Popen(command, env=environment(home), **pipes) as process:
            while not address.exists():
                assert process.poll() is None, process.stderr.read()
                time.sleep(0.02)
            fork_server.address = str(address)
            yield
            process.kill()


@pytest.fixture
def serve():
    """Starts a loopback model with the given brain."""
    started = []

    def start(brain):
        started.append(LoopbackModel(brain))
        return started[-1]

    yield start
    for model in started:
        model.close()
