import pytest

from tests.mcp_servers import ToolServer
from tests.upgrade.installations import Release
from tests.upgrade.make_release import RELEASES


@pytest.fixture(scope="module", params=sorted(RELEASES.iterdir()), ids=lambda folder: folder.name)
def release(request):
    return Release(request.param)


@pytest.fixture(scope="module")
def bank(release):
    with ToolServer("stdio", tools=release.facts["bank"]["tools"]) as server:
        yield server
