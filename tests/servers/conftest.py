import pytest

from tests.support.certificates import no_certificates  # noqa: F401
from tests.support.live_servers import http_server


@pytest.fixture(scope="module")
def remote(tmp_path_factory):
    """One HTTP server for many tests: its table, and its folder."""
    folder = tmp_path_factory.mktemp("remote")
    with http_server(folder) as (table, _):
        yield table, folder
