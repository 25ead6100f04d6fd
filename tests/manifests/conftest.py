from tests.agents.fixtures import api, operator  # noqa: F401
