from datetime import datetime

import pytest

from apps.accounts.models import Group
from apps.agents.models import Agent
from apps.automations import tasks
from apps.automations.models import Automation


class Clock:
    """The application's time, which stands still between sweeps."""

    def __init__(self, monkeypatch):
        self.set("2027-01-04T00:00Z")
        monkeypatch.setattr("django.utils.timezone.now", lambda: self.now)

    def set(self, moment):
        self.now = datetime.fromisoformat(moment)

    def sweep_at(self, moment):
        self.set(moment)
        tasks.sweep()


@pytest.fixture
def clock(monkeypatch):
    return Clock(monkeypatch)


@pytest.fixture
def owner(make_user, settings):
    settings.EMAIL_HOST = "mail.example"
    return make_user("ana", email="ana@example.com", groups=[Group.objects.create(name="Finance")])


@pytest.fixture
def agent(owner):
    agent = Agent.objects.create(name="Clerk", code="clerk")
    agent.groups.set(owner.groups.all())
    return agent


@pytest.fixture
def api(api_as, owner):
    return api_as(owner)


@pytest.fixture
def automate(api, agent):
    """Makes one of `owner`'s over REST. `path` is its own, and `address` its webhook's."""

    def make(**fields):
        reply = api.post("/api/automation", {"name": "Nightly", "agentId": agent.pk, "message": "Go."} | fields)
        assert reply.status_code == 201, reply.data
        automation = Automation.objects.get(pk=reply.data["id"])
        automation.path, automation.address = f"/api/automation/{automation.pk}", reply.data["webhookUrl"]
        return automation

    return make
