from tests.gateway.conftest import connect, endpoint, forget_counts, rpc, running_upstream, upstream, world  # noqa: F401
