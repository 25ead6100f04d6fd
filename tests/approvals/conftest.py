from tests.gateway.conftest import connect, forget_counts, running_upstream, upstream, world  # noqa: F401
