import pytest

from apps.core import loop
from apps.servers.client import pool
from apps.turns.models import Session
from tests.conversations import assert_well_formed
from tests.flow.office import open_office
from tests.gateway.upstream import Upstream
from tests.turns.subagents.team import Team, events_of


@pytest.fixture(scope="module")
def running_office():
    upstream = Upstream()
    upstream.start()
    yield upstream
    upstream.stop()


@pytest.fixture
def team(session, model, running_office):
    running_office.reset()
    open_office(running_office)
    yield Team(session, model, running_office)
    loop.run(pool.close_all())
    for each in Session.objects.filter(turns__finished_at__isnull=False).exclude(turns__finished_at=None):
        assert_well_formed(events_of(each))
