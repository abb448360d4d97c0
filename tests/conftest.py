import pytest
from hypothesis import HealthCheck, settings

from tests.loopback import LoopbackModel

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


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
