"""A turn that begins with a server's prompt."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.agents import actions as bindings
from apps.agents.models import Agent
from apps.approvals import actions as approvals
from apps.approvals.models import Approval
from apps.audit import chain
from apps.audit.actions import drop_payloads
from apps.audit.models import CallRecord
from apps.policies.models import Policy
from apps.servers.models import Tool
from apps.turns import actions
from apps.turns.forks import fork_session
from apps.turns.model_context import NO_PROMPT
from apps.turns.models import Session
from apps.turns.prompt import Prompt
from tests.conversations import assert_well_formed
from tests.mcp_servers.travel_desk import AGENCY, TravelDesk
from tests.scripted_model import call, status
from tests.turns.test_retention import tables_with

MINE = "me@example.com"


@pytest.fixture
def desk(session, say, register):
    with TravelDesk() as desk:
        bindings.bind_server(session.agent, register(desk, code="trips", offers=["prompts"]))
        yield desk
    for each in Session.objects.all():
        actions.cancel_session(each)
        assert_well_formed([event.public() for event in each.events.order_by("seq")])


@pytest.fixture
def plan(session, say, desk):
    return lambda **arguments: say(session, server_prompt={"name": "trips__plan", "arguments": arguments})


def said_in(request):
    return "\n".join(text for said in request.messages for text in said.texts)


def result_of(turn):
    return turn.session.events.filter(turn_id=turn.pk).latest("seq").body


@pytest.mark.parametrize("mode", ["react", "plan"])
def test_the_model_answers_the_masked_prompt_as_the_users_message(session, model, desk, plan, mode):
    Agent.objects.update(mode=mode, max_steps=1, mask=["emails"])
    model.reply("Here is the plan.")

    assert result_of(plan(city="Lima"))["answer"] == "Here is the plan."

    (request,) = model.requests
    (message,) = (message for message in request.body["messages"] if message["role"] != "system")
    assert message["role"] == "user"
    assert "Plan three days in Lima.\n[assistant]\nWho gets the plan?\n[user]\nSend it to" in said_in(request)
    assert AGENCY not in said_in(request)
    assert "image/png" in str(message)
    assert list(CallRecord.objects.values_list("kind", "status")) == [("prompt", "succeeded")]
    assert Session.objects.get().title == "trips__plan"


def test_the_arguments_vouch_for_a_target_and_the_prompts_text_does_not(model, tool_server, plan):
    pay = Tool.objects.get(name="pay")
    pay.flow = {"targets": ["reference"]}
    pay.save()
    for reference in (MINE, AGENCY):
        model.reply(call("bank__pay", {"amount": 1, "reference": reference}))

    assert plan(city="Lima", note=f"Copy to {MINE}").status == "waiting_approval"

    assert [payment["reference"] for payment in tool_server.ledger] == [MINE]
    assert Approval.objects.get().cause == "flow"


def test_a_prompt_that_does_not_exist_is_refused_and_recorded_as_a_prompt(session, say, desk):
    turn = say(session, server_prompt={"name": "trips__gone", "arguments": {}})
    assert result_of(turn)["error"].endswith("There is no prompt of this name.")
    assert CallRecord.objects.get().kind == "prompt"


def test_a_prompt_may_be_denied_invalid_or_held(session, model, desk, plan, work):
    rule = {"tool_name": "prompt:plan", "guardrail": True}
    Policy.objects.create(effect="DENY", condition='"city" in args && args.city == "Oslo"', reason="Too cold.", **rule)
    assert "Too cold." in result_of(plan(city="Oslo"))["error"]
    assert "city" in result_of(plan())["error"]

    Policy.objects.create(effect="APPROVAL", **rule)
    turn = plan(city="Lima")
    assert (turn.status, desk.fetched, model.requests) == ("waiting_approval", [], [])
    assert Session.objects.with_waiting_for().get().waiting_for == "approval"
    early = fork_session(session)
    model.respond(lambda request: "Done.")
    approvals.approve(Approval.objects.get(), user=session.user)

    assert (work(turn).status, desk.fetched) == ("succeeded", [{"city": "Lima"}])
    assert said_in(model.requests[0]).count(NO_PROMPT) == 2
    assert work(actions.accept_turn(early, Prompt("Never mind"))).status == "succeeded"
    assert Session.objects.with_waiting_for().get(pk=session.pk).waiting_for is None


def test_a_retry_fetches_the_prompt_only_if_no_try_has_got_it(session, model, desk, plan, work):
    desk.is_closed = True
    turn = plan(city="Lima")
    assert "The desk is closed." in result_of(turn)["error"]

    desk.is_closed = False
    model.reply(status(400, "No."))
    turn = work(actions.retry_turn(session, turn.pk))
    assert turn.status == "failed"
    model.reply("At last.")
    turn = work(actions.retry_turn(session, turn.pk))

    assert (result_of(turn)["answer"], len(desk.fetched)) == ("At last.", 1)
    assert said_in(model.requests[-1]).count("Plan three days") == 1


def test_without_a_model_the_prompt_is_shown_and_the_turn_says_why_it_ends(session, plan):
    Agent.objects.update(model=None)
    assert "no model" in result_of(plan(city="Lima"))["error"]
    assert any("Plan three days" in event.body.get("block", {}).get("output", "") for event in session.events.all())


def test_forks_go_on_and_retention_leaves_no_copy_of_a_prompt_or_a_resource(session, model, desk, plan, say):
    model.reply(call("trips__papers"))
    model.respond(lambda request: "Done.")
    plan(city="Ouagadougou")
    forks = [fork_session(session, up_to_message_id=message.pk) for message in session.history()]
    assert [say(fork, "Go on").status for fork in forks] == ["succeeded"] * 6
    assert ["Plan three days" in said_in(request) for request in model.requests[-6:]] == [False, False, *[True] * 4]

    chain.seal_batch()
    drop_payloads(timezone.now() + timedelta(seconds=1))

    assert tables_with("Ouagadougou") + tables_with("example.net/visa") == []
    assert say(session, "And now?").status == "succeeded"
    assert len(desk.fetched) == 1
