"""A turn that needs a server which its user has not signed in to."""

import secrets

import httpx2
import pytest
from django.utils import timezone

from apps.agents import actions as bindings
from apps.approvals.actions import approve
from apps.approvals.models import Approval
from apps.core import loop
from apps.gateway import tasks
from apps.policies.models import Policy
from apps.servers import actions as servers
from apps.servers.models import OAuthEntry
from apps.servers.signals import user_signed_in
from apps.turns import actions, turn_claims, turn_waits
from apps.turns.models import SignInWait, Turn
from tests.conversations import Conversation, assert_well_formed, build_agent
from tests.locks import waiting_for_a_lock
from tests.scripted_model import call
from tests.servers.test_sign_in import sign_in


def follow(site, link, username, password):
    """Log in, press Connect, and consent at the issuer."""
    browser = site.client_for()

    def submit(address, **form):
        browser.get(address)
        return browser.post(address, data=form | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})

    submit("/login", username=username, password=password)
    consent = httpx2.post(submit(link).headers["location"], data={"account": username})
    assert "is connected" in browser.get(consent.headers["location"], follow_redirects=True).text


def test_a_turn_waits_for_the_connect_link_and_then_calls_as_that_user(site, model, issuer, tool_server):
    server = site.create("mcp-server", **issuer.protect(tool_server).body(authType=4))
    path = f"/api/mcp-server/{server['id']}"
    follow(site, f"/connect/{server['id']}", "admin", site.admin_password)
    assert site.api.post(f"{path}/test-connection").json()["status"] == "connected"
    person = site.make_user(name := f"buyer{secrets.token_hex(3)}", roles=["Operator"])
    chat = Conversation(site, build_agent(site, model, server=server, allow=["pay"]), person.key)
    model.reply(call(f"{server['code']}__pay", {"amount": 5}))
    model.reply("Paid.")

    held = chat.api.post("/api/chat", json={"agentId": chat.agent["id"], "sessionId": chat.id, "message": "Pay"}).json()
    assert (held["status"], held["approvalIds"]) == ("waiting_approval", [])
    assert [record["status"] for record in chat.calls] == ["denied"]
    assert chat.wait("turn.status", status="waiting_approval")["waitingFor"] == "sign_in"
    follow(site, *held["connectUrls"], name, person.password)

    assert chat.result(held["turnId"])["answer"] == "Paid."
    assert (tool_server.ledger, issuer.callers[-1]) == ([{"amount": 5}], name)
    assert_well_formed(chat.events)
    site.api.patch(path, json={"enabled": False}).raise_for_status()


@pytest.fixture
def server(session, issuer, tool_server, register, run_test, make_user):
    server, operator = register(issuer.protect(tool_server), auth_type=4, code="bank"), make_user(is_operator=True)
    sign_in(operator, server)
    Policy.objects.create(effect="ALLOW", tool_name="pay")
    return run_test(server, operator)


def error_of(turn):
    return turn.session.events.latest("seq").body["error"]


def test_a_sign_in_just_before_the_worker_pauses_still_resumes(session, server, paying, work, monkeypatch):
    sign_in(session.user, server)
    connection = OAuthEntry.objects.connections().filter(user=session.user)
    connection.update(usable=False)
    write = turn_claims.Lease.write

    def sign_in_first(lease, change):
        if Turn.objects.get().open_blocks:
            connection.update(usable=True)
        return write(lease, change)

    monkeypatch.setattr(turn_claims.Lease, "write", sign_in_first)
    assert work(paying(server)).status == "succeeded"


def test_a_sign_in_while_the_worker_pauses_still_resumes(session, server, paying, work, monkeypatch):
    pause, signing_in = turn_waits.pause, []

    def pause_as_they_sign_in(*arguments):
        pause(*arguments)
        monkeypatch.undo()
        signed_in = {"user_id": session.user_id, "server_id": server.pk}
        signing_in.append(loop.submit(loop.in_thread(user_signed_in.send, None, **signed_in)))
        waiting_for_a_lock(signing_in[0])

    monkeypatch.setattr(turn_waits, "pause", pause_as_they_sign_in)
    turn = work(paying(server))
    signing_in[0].result(60)
    turn.refresh_from_db()
    assert turn.due_at <= timezone.now()


def test_a_turn_that_nobody_signs_in_for_is_given_up(server, paying, work):
    turn = work(paying(server))
    SignInWait.objects.update(expires_at=timezone.now())
    tasks.sweep()
    assert (work(turn).status, SignInWait.objects.count()) == ("failed", 0)
    assert "nobody signed in" in error_of(turn)


def test_an_approved_call_waits_again_if_its_sign_in_has_lapsed(session, server, paying, work, tool_server):
    Policy.objects.update(effect="APPROVAL")
    sign_in(session.user, server)
    turn = work(paying(server))
    OAuthEntry.objects.filter(user=session.user).delete()
    approve(Approval.objects.get(), user=session.user)
    assert work(turn).status == "waiting_approval"
    sign_in(session.user, server)
    assert (work(turn).status, tool_server.ledger) == ("succeeded", [{"amount": 5}])
    bodies = [event.body for event in session.events.order_by("seq")]
    assert [body["waitingFor"] for body in bodies if "waitingFor" in body] == ["approval", "sign_in"]


def test_stopping_the_turn_ends_the_wait(session, server, paying, work):
    turn = work(paying(server))
    assert SignInWait.objects.get().turn_id == turn.pk
    actions.cancel_session(session)
    assert (work(turn).status, turn.due_at, SignInWait.objects.count()) == ("cancelled", None, 0)


def test_deleting_the_server_ends_the_wait(session, server, paying, work):
    turn = work(paying(server))
    bindings.unbind_server(session.agent, server)
    servers.delete_server(server, user=None)
    assert work(turn).status == "failed"
    assert "no tool of this name" in error_of(turn)


def test_deleting_the_agent_ends_the_wait(session, server, paying, work):
    turn = work(paying(server))
    session.agent.delete()
    assert work(turn).status == "failed"
    assert "agent was deleted" in error_of(turn)
