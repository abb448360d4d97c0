from tests.support.builtin_agent import attempt  # noqa: F401
from tests.support.certificates import no_certificates  # noqa: F401
