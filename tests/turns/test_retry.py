"""Another try of a request goes on from what is stored, and repeats no effect unasked."""

import pytest
from django.db import transaction
from django.utils import timezone

from apps.agents import actions as bindings
from apps.agents.models import Agent
from apps.approvals import actions as approvals
from apps.approvals.models import Approval
from apps.audit.actions import drop_payloads, settle
from apps.audit.models import CallRecord
from apps.audit.verification import verify
from apps.core import loop
from apps.policies.models import Policy
from apps.servers.models import Tool
from apps.turns import actions, tries
from apps.turns.engine import worker
from apps.turns.forks import fork_session
from apps.turns.models import Turn
from apps.turns.prompt import Prompt
from tests.audit.records import seal_all
from tests.conversations import assert_well_formed
from tests.locks import waiting_for_a_lock
from tests.scripted_model import call, hold, status, thinking

PAY = call("bank__pay", {"amount": 860})
SUM = {"id": "s2", "tool": "bank__echo", "arguments": {"text": "done"}}
PLAN = call("submit_plan", {"steps": [{"id": "s1", "tool": "bank__pay", "arguments": {"amount": 860}}, SUM]})


@pytest.fixture
def paid_then_failed(session, model, say):
    model.reply(thinking("I must pay."), PAY)
    model.reply(status(401))
    turn = say(session, "Pay 860")
    assert turn.status == "failed"
    return turn


@pytest.fixture
def retry(work):
    return lambda turn: work(actions.retry_turn(turn.session, turn.pk))


def causes():
    return list(Approval.objects.pending().values_list("cause", flat=True))


def said(request):
    return [message.text for message in request.messages]


def test_retry_goes_on_from_the_stored_result(session, paid_then_failed, retry, model, tool_server):
    model.reply(thinking("It is paid."), "Paid.")
    assert retry(paid_then_failed).status == "succeeded"
    assert model.requests[2].body == model.requests[1].body
    assert len(tool_server.ledger) == 1
    assert_well_formed([event.public() for event in session.events.order_by("seq")])


def test_an_effect_of_any_earlier_try_runs_again_only_on_the_persons_yes(
    session, paid_then_failed, retry, model, tool_server, work
):
    model.reply(status(401))
    model.reply(call("bank__pay", {"amount": 1}), PAY)
    third = retry(retry(paid_then_failed))
    assert (third.status, causes(), len(tool_server.ledger)) == ("waiting_approval", ["repeat"], 1)
    approvals.approve(Approval.objects.get(), user=session.user)
    model.reply("Paid again.")
    assert (work(third).status, len(tool_server.ledger)) == ("succeeded", 3)


def test_a_call_with_effects_keeps_its_message_in_a_retry_a_fork_and_a_plan_and_outlives_the_session(
    session, paid_then_failed, retry, model, say
):
    model.reply(call("bank__pay", {"amount": 1}))
    model.reply("Paid.")
    retry(paid_then_failed)
    Tool.objects.filter(name="echo").update(read_only=True)
    Agent.objects.update(mode="plan")
    Policy.objects.update(effect="APPROVAL", tool_name="pay")
    model.reply(call("submit_plan", {"steps": [SUM, {"id": "s3", "tool": "bank__pay", "arguments": {"amount": 2}}]}))
    assert say(fork_session(session), "付" * 10_001).status == "waiting_approval"
    actions.delete_session(session)

    first, retried, read, held = CallRecord.objects.order_by("pk").values_list("user_message", flat=True)
    assert (first, retried, read) == ("Pay 860", "Pay 860", "")
    assert held.startswith("付" * 10_000 + "\n[The record keeps only the start of 10,001 characters")
    seal_all()
    assert drop_payloads(timezone.now()) == verify().sequence - 1 == 3
    assert CallRecord.objects.exclude(user_message="").get().status == "pending_approval"


def test_retry_of_an_answer_replaces_it_for_good(session, model, say, retry):
    for answer in ("First", "Second", "Third", "Welcome"):
        model.reply(thinking(f"{answer}?"), answer)
    retry(retry(say(session, "Hi")))
    say(session, "Thanks")
    assert list(map(said, model.requests)) == [["Hi"], ["Hi"], ["Hi"], ["Hi", "Third", "Thanks"]]
    assert model.requests[3].messages[1].thinking == ["Third?"]


@pytest.mark.parametrize("how", ["edited", "typed again", "fork and retry", "fork and go on", "fork of a deleted one"])
def test_the_relatives_of_retry_repeat_nothing_either(session, paid_then_failed, model, say, retry, tool_server, how):
    model.reply(PAY)
    fork = fork_session(session, up_to_message_id=session.history().first().pk)
    match how:
        case "edited":
            say(session, "Pay 860, please", edit_of=paid_then_failed.pk)
        case "typed again":
            say(session, "Pay 860")
        case "fork and retry":
            retry(fork.turns.get())
        case _:
            if "deleted" in how:
                actions.delete_session(session)
            say(fork, "Go on")
    assert (causes(), len(tool_server.ledger)) == (["repeat"], 1)


@pytest.mark.parametrize("first_to_pay", ["the original", "the fork"])
def test_a_fork_and_its_original_that_run_at_once_pay_once(session, model, say, tool_server, first_to_pay):
    def begin(turn):
        model.reply(thinking_it_over := hold(), PAY)
        working = loop.submit(worker.work_on(turn.session_id, turn.pk))
        thinking_it_over.wait()
        return thinking_it_over, working

    model.respond(lambda request: "Paid.")
    original = begin(actions.accept_turn(session, Prompt("Pay 860")))
    fork = fork_session(session)
    both = [original, begin(actions.retry_turn(fork, fork.turns.get().pk))]
    for thinking_it_over, working in both if first_to_pay == "the original" else both[::-1]:
        thinking_it_over.release()
        working.result(60)
    assert (causes(), len(tool_server.ledger)) == (["repeat"], 1)


def test_a_new_request_may_have_the_same_effect(session, paid_then_failed, model, say, retry, tool_server):
    model.reply("Paid.")
    retry(paid_then_failed)
    model.reply(PAY)
    model.reply("Paid.")
    assert (say(session, "Pay 860").status, len(tool_server.ledger)) == ("succeeded", 2)


def test_retry_in_a_fork_that_was_cut_before_a_result_keeps_its_signatures(
    session, paid_then_failed, model, say, retry
):
    fork = fork_session(session, up_to_message_id=session.history()[1].pk)
    model.reply(thinking("Hm."), "I cannot tell.")
    model.reply("Welcome.")
    retry(fork.turns.get())
    assert (say(fork, "Thanks").status, model.rejections) == ("succeeded", [])


def test_a_direct_call_is_retried_at_once_if_it_never_ran_and_held_if_it_did(session, say, retry, tool_server):
    ban = Policy.objects.create(effect="DENY", tool_name="pay")
    denied = say(session, call={"tool": "bank__pay", "arguments": {"amount": 860}})
    ban.delete()
    assert (paid := retry(denied)).status == "succeeded"
    assert (retry(paid).status, causes(), len(tool_server.ledger)) == ("waiting_approval", ["repeat"], 1)


def test_a_call_that_was_not_sent_is_no_effect(session, say, retry, register, tool_server):
    gone = register(tool_server, code="gone")
    bindings.bind_server(session.agent, gone)
    type(gone).objects.filter(pk=gone.pk).update(endpoint=f"{gone.endpoint}/nowhere")
    turn = say(session, call={"tool": "gone__pay", "arguments": {"amount": 860}})
    assert (turn.status, retry(turn).status, causes()) == ("failed", "failed", [])


def test_a_call_that_was_stopped_counts_until_it_is_settled_as_having_had_no_effect(session, say, tool_server):
    turn = actions.accept_turn(session, Prompt(call={"tool": "bank__pay", "arguments": {"amount": 1, "hold": True}}))
    working = loop.submit(worker.work_on(session.pk, turn.pk))
    tool_server.wait_for_call("pay")
    actions.cancel_session(session)
    working.result(60)
    again, record = actions.retry_turn(session, turn.pk), CallRecord.objects.get()
    assert loop.run(tries.already_ran(again)) == {record.fingerprint}
    settle(record, user=session.user, outcome="no_effect")
    assert loop.run(tries.already_ran(again)) == set()


def test_a_message_that_was_stopped_in_the_queue_reaches_the_model_by_retry(session, model, say, retry):
    turn = actions.accept_turn(session, Prompt("Hi"))
    actions.cancel_session(session)
    model.reply("Hello.")
    assert (retry(turn).status, said(model.requests[0])) == ("succeeded", ["Hi"])


def test_a_double_click_makes_one_retry_and_a_stale_tab_makes_none(session, model, say, work, api_as):
    def click(turn_id):
        return api_as(session.user).post(f"/api/session/{session.pk}/retry", {"turnId": turn_id}, format="json")

    model.respond(lambda request: "Hello.")
    older, latest = say(session, "Hi"), say(session, "Hi there")
    with transaction.atomic():
        first = click(latest.pk)
        second = loop.submit(loop.in_thread(click, latest.pk))
        waiting_for_a_lock(second)
    assert (first.status_code, first.json()) == (202, second.result(60).json())
    assert click(first.json()["turnId"]).status_code == 409
    work(Turn.objects.get(pk=first.json()["turnId"]))
    assert click(latest.pk).json() == first.json()
    assert (click(older.pk).status_code, click(session.pk).status_code, Turn.objects.count()) == (409, 400, 3)


def test_a_plan_that_is_submitted_again_stops_at_the_step_that_ran(session, model, say, retry, tool_server):
    Agent.objects.update(mode="plan")
    model.reply(PLAN)
    model.reply(status(401))
    model.reply(PLAN)
    assert retry(say(session, "Pay")).status == "waiting_approval"
    assert (causes(), len(tool_server.ledger)) == (["repeat"], 1)


@pytest.mark.parametrize(
    ("second_step", "told"),
    [("ALLOW", "succeeded in the original conversation"), ("APPROVAL", "not finished at the time. It may still run")],
)
def test_a_fork_taken_mid_plan_tells_the_model_of_the_steps_that_ran(session, model, say, second_step, told):
    Agent.objects.update(mode="plan")
    Policy.objects.create(effect=second_step, tool_name="echo")
    model.reply(thinking("A plan."), PLAN)
    model.respond(lambda request: "Done.")
    say(session, "Pay")
    step = session.history().filter(role="step").first()
    fork = fork_session(session, up_to_message_id=step.pk)
    assert say(fork_session(fork), "Go on").status == "succeeded"
    (report,) = model.requests[-1].results
    assert (
        f"Step s1 (bank__pay): succeeded\n{step.parts[0].content[0].text}\nStep s2 (bank__echo): {told}" in report.text
    )
    assert_well_formed([event.public() for event in fork.events.order_by("seq")])
