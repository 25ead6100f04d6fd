import asyncio

import pytest
from django.conf import settings
from django.test import override_settings
from django.utils import translation

from apps.core import loop

pytest_plugins = [
    "tests.mcp_servers.plugin",
    "tests.gateway.plugin",
    "tests.conversations",
    "tests.chatting",
    "tests.people",
    "tests.scripted_model.plugin",
    "tests.workspaces.fixtures",
]


@pytest.fixture(autouse=True)
def english():
    """Django's test client leaves its request's language active."""
    yield
    translation.deactivate()


@pytest.fixture(scope="session", autouse=True)
def no_static_files():
    """Serving them makes each new test client index them all, and start an event loop for each request."""
    middleware = settings.MIDDLEWARE
    with override_settings(MIDDLEWARE=[name for name in middleware if "servestatic" not in name]):
        yield middleware


@pytest.fixture
def static_files(no_static_files):
    """For a test that fetches one in this process."""
    with override_settings(MIDDLEWARE=no_static_files):
        yield


@pytest.hookimpl(trylast=True)
def pytest_sessionfinish():
    """What still listens to Redis would report, over and over, that it has gone."""

    async def cancel_the_rest():
        for task in asyncio.all_tasks() - {asyncio.current_task()}:
            task.cancel()

    loop.submit(cancel_the_rest()).result()
