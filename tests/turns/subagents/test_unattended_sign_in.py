"""An automation's run that needs a server which its owner has not signed in to."""

import pytest

from apps.agents import actions as bindings
from apps.audit.models import CallRecord
from apps.automations import firing, outcomes
from apps.automations.models import Automation, Run
from apps.notifications.models import Delivery
from apps.policies.models import Policy
from apps.servers.oauth.state import connect_url
from tests.scripted_model import call
from tests.servers.test_sign_in import sign_in
from tests.teams import ask, play
from tests.turns.test_sign_in import server  # noqa: F401


@pytest.mark.parametrize("message", ["Pay", "Have it paid"])
def test_the_owner_gets_the_link_once_for_all_the_runs_that_wait(team, server, settings, message):  # noqa: F811
    owner = team.session.user
    owner.email, settings.EMAIL_HOST = "ada@example.com", "127.0.0.1"
    owner.save()
    Policy.objects.filter(tool_name="*").delete()
    for agent in (team.buyer, team.clerk):
        bindings.bind_server(agent, server)
    play(team.model, {"Have it paid": [ask("clerk", "Pay")], "Pay": [call("bank__pay", {"amount": 5})]})
    automation = Automation.objects.create(name="Nightly", user=owner, agent=team.buyer, message=message)
    for _ in range(2):
        firing.fire(automation, Run.Trigger.MANUAL)
        team.work()
        outcomes.sweep()
    told = Delivery.objects.filter(event__startswith="automation").values_list("email", "title", "link")
    assert list(told) == [(owner.email, "Automation “Nightly” waits for you to sign in", connect_url(server.pk))]
    assert CallRecord.objects.count_refused() == 2
    sign_in(owner, server)
    team.work()
    outcomes.sweep()
    assert list(automation.runs.values_list("outcome", "refused_calls")) == [("succeeded", 0)] * 2
    assert told.count() == 1
