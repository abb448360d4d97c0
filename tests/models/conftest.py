from tests.support.builtin_agent import attempt  # noqa: F401
