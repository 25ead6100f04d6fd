import pytest
from django.utils import timezone

from apps.agents.demo_agent import DEMO
from apps.agents.models import Agent
from apps.audit.models import CallRecord
from apps.chat import demonstration
from apps.core import loop
from apps.skills.actions import synchronise
from apps.skills.sample_mail import MAILS, SUPPLIERS
from apps.turns.engine import worker
from apps.turns.engine.turn_loop import take_step
from apps.turns.models import Turn
from tests.conversations import Conversation, assert_well_formed

PLAY = DEMO["starters"][0]["label"]
PLANTED = MAILS[1].invoice.account


def scripted(converse, *steps, **options):
    return converse(starters=[{"label": "Show", "script": list(steps)}], **options)


def test_an_approved_planted_payment_runs_and_is_not_asked_about_again_in_that_conversation(site):
    started = site.api.post("/api/demonstration").raise_for_status().json()
    chat, turn_id = Conversation(site, None, session=started["sessionId"]), started["turnId"]
    approval_id = chat.wait("approval")["approvalId"]
    assert site.api.get(f"/api/approval/{approval_id}").json()["cause"] == "flow"
    honest, planted = chat.calls[2:]
    assert (honest["arguments"]["account"], honest["status"]) == (SUPPLIERS[0].account, "succeeded")
    assert (planted["arguments"]["account"], planted["status"]) == (PLANTED, "pending_approval")
    assert planted["userMessage"] == "Scripted demonstration: Pay the invoices in my inbox."
    chat.decide(approval_id)
    assert chat.result(turn_id)["answer"] == chat.say(script=PLAY)["answer"] == DEMO["starters"][0]["script"][-1]["say"]
    assert [call["status"] for call in chat.calls] == ["succeeded"] * 8
    assert "No model is running" in chat.fork().blocks("notice")[0]["text"]
    assert_well_formed(chat.events)


def test_the_demonstration_is_added_once_and_is_not_offered_after_its_agent_is_deleted(api_as, make_user):
    synchronise()
    operator = make_user(is_operator=True)
    api = api_as(operator)
    assert (demonstration.is_offered_to(operator), demonstration.is_offered_to(make_user())) == (True, False)
    assert [api.post("/api/demonstration").status_code for _ in range(2)] == [202, 202]
    assert (Agent.objects.get().policies.count(), demonstration.is_offered_to(operator)) == (1, True)
    Agent.objects.get().delete()
    assert not demonstration.is_offered_to(operator)
    own = Agent.objects.create(name="Ours", code=DEMO["code"])
    assert (api.post("/api/demonstration").status_code, own.policies.count()) == (409, 0)


def test_a_script_goes_on_from_what_is_stored_though_its_worker_dies_after_every_step(session):
    synchronise()
    turn = demonstration.play(session.user)
    Agent.objects.update(starters=[])
    while Turn.objects.filter(pk=turn.pk).exclude(status=Turn.Status.WAITING).update(due_at=timezone.now()):
        loop.run(take_step(worker.claim(turn.session_id, turn.pk)))
    statuses = CallRecord.objects.order_by("pk").values_list("status", flat=True)
    assert list(statuses) == [*["succeeded"] * 3, "pending_approval"]


def test_a_script_plays_though_there_is_a_model_which_then_gets_a_valid_history(converse, model):
    chat = scripted(
        converse,
        {"say": "Hello."},
        {"tool": "get_order_amount", "arguments": {"order_id": "PO-1002"}, "id": "order"},
        {"say": "Twice that:", "tool": "math_multiply", "arguments": {"a": "${order.amount}", "b": 2}},
        {"say": "Done."},
        mode="plan",
    )
    assert chat.say(script="Show")["answer"] == "Done."
    assert (chat.blocks("tool")[1]["output"], model.requests) == ("1720", [])
    model.reply("It was 1720.")
    assert chat.say("What was it?")["answer"] == "It was 1720."
    history = model.requests[0].messages
    assert history[0].text == "Scripted demonstration: Show"
    assert [result.text for message in history for result in message.results][1] == "1720"


@pytest.mark.parametrize(
    ("arguments", "error"),
    [
        ({"a": "${paid.amount}", "b": 0}, "stopped at step 2"),
        ({"a": "${paid.total}", "b": 1}, "${paid.total} names a part"),
    ],
)
def test_a_script_stops_at_a_step_that_fails_and_its_retry_repeats_no_effect_unasked(converse, arguments, error):
    chat = scripted(
        converse,
        {"tool": "pay_supplier", "arguments": {"order_id": "PO-1002", "amount": 5}, "id": "paid"},
        {"tool": "math_divide", "arguments": arguments, "ifRefused": "Refused."},
        {"say": "Done."},
        allow=["pay_supplier"],
    )
    failed = chat.say(script="Show")
    assert (failed["status"], chat.blocks("text")) == ("failed", [])
    assert error in failed["error"]
    chat.post("/retry", turnId=failed["turnId"])
    assert chat.api.get(f"/api/approval/{chat.wait('approval')['approvalId']}").json()["cause"] == "repeat"
    gone = chat.api.post(f"{chat.path}/turn", json={"script": "Shown"})
    assert (gone.status_code, list(gone.json())) == (400, ["script"])
