"""What retention empties in the call log, it empties in the chat."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection
from django.utils import timezone

from apps.agents.models import Agent
from apps.approvals import actions as approvals
from apps.approvals.models import Approval
from apps.audit import chain
from apps.audit.actions import drop_earlier_copies, drop_payloads
from apps.audit.models import CallRecord
from apps.core import loop
from apps.core.errors import Conflict
from apps.policies.models import Policy
from apps.providers.models import ModelCard
from apps.turns import actions, exports, retention
from apps.turns.engine import worker
from apps.turns.forks import fork_session
from apps.turns.models import Session, StaleCopy, Turn
from apps.turns.prompt import Prompt
from tests.conversations import assert_well_formed
from tests.scripted_model import call, hold, thinking

SECRET = "IBAN-4711"
ECHO = {"tool": "bank__echo", "arguments": {"text": SECRET}}
PAY = {"tool": "bank__pay", "arguments": {"amount": 1, "reference": "${s1}"}}
REPLIES = {
    "react": call(ECHO["tool"], ECHO["arguments"]),
    "plan": call("submit_plan", {"steps": [{"id": "s1", **ECHO}, {"id": "s2", **PAY}]}),
}


def apply_retention(before=None):
    chain.seal_batch()
    assert drop_payloads(before or timezone.now() + timedelta(seconds=1))


def tables_with(value):
    found = []
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            cursor.execute(f'SELECT FROM "{table}" whole WHERE strpos(whole::text, %s) > 0', [value])
            found += [table] if cursor.rowcount else []
    return found


def take_turn(mode, session, model, say):
    model.respond(lambda request: [thinking("Now I know."), "Done."])
    if mode == "direct":
        return say(session, call=ECHO)
    Agent.objects.update(mode=mode)
    model.reply(thinking("I need a tool."), REPLIES[mode])
    return say(session, "Look it up")


@pytest.mark.parametrize("mode", ["react", "plan", "direct"])
def test_no_copy_is_left_in_a_session_or_its_forks_and_each_goes_on(session, model, say, mode, client, make_user):
    turn = take_turn(mode, session, model, say)
    forks = [fork_session(session, up_to_message_id=message.pk) for message in session.history()]
    fork_session(forks[1])
    say(forks[-1], "Thanks")
    assert tables_with(SECRET) == ["audit_callrecord", "turns_event", "turns_message"]

    apply_retention()

    assert (tables_with(SECRET), StaleCopy.objects.count()) == ([], 0)
    with pytest.raises(Conflict, match="no longer kept"):
        actions.retry_turn(session, turn.pk)
    for each in Session.objects.all():
        assert say(each, "And now?").status == "succeeded"
        assert_well_formed([event.public() for event in each.events.order_by("seq")])
    assert model.rejections == []
    assert "no longer kept" in "".join(exports.as_markdown(Session.objects.get(pk=session.pk)))
    client.force_login(make_user(is_superuser=True))
    assert "no longer kept" in client.get(f"/admin/turns/session/{session.pk}/change/").text


def test_a_later_call_keeps_its_payloads(session, model, say):
    take_turn("react", session, model, say)
    cut_off = timezone.now()
    say(session, call={"tool": "bank__echo", "arguments": {"text": "Recent"}})
    apply_retention(cut_off)
    assert (tables_with(SECRET), len(tables_with("Recent"))) == ([], 3)


def test_a_retry_that_never_ran_loses_its_copy_of_the_arguments_too(session, model, say):
    actions.retry_turn(session, say(session, call=ECHO).pk)
    actions.cancel_session(session)
    apply_retention()
    assert tables_with(SECRET) == []


def test_a_plan_that_still_waits_is_cleared_once_it_has_ended(session, model, say, work, tool_server):
    Policy.objects.create(effect="APPROVAL", tool_name="pay")
    turn = take_turn("plan", session, model, say)
    apply_retention()
    approvals.approve(Approval.objects.get(), user=session.user)
    assert (work(turn).status, len(tool_server.ledger)) == ("succeeded", 1)
    retention.remove_stale_copies()
    assert SECRET not in session.history().get(role="tool").parts[0].content[0].text
    apply_retention()
    assert (tables_with(SECRET), StaleCopy.objects.count()) == ([], 0)


def test_history_is_not_changed_under_a_running_turn(session, model, say):
    take_turn("react", session, model, say)
    model.reply(answering := hold(), thinking("Signed over the old history."), "Yes.")
    working = loop.submit(worker.work_on(session.pk, actions.accept_turn(session, Prompt("Sure?")).pk))
    answering.wait()
    apply_retention()
    answering.release()
    working.result(60)
    retention.remove_stale_copies()
    assert (tables_with(SECRET), say(session, "Thanks").status, model.rejections) == ([], "succeeded", [])


def test_a_summary_of_the_payloads_goes_and_is_made_anew(session, model, say):
    ModelCard.objects.update(context_tokens=12_000, max_tokens=1000)
    say(session, call=ECHO)
    model.reply("word " * 8000)
    model.respond(
        lambda request: f"Notes: {SECRET if SECRET in request.text else 'none'}" if not request.tools else "Ok."
    )
    say(session, "Talk")
    say(session, "More")
    assert SECRET in session.history().get(role="summary").text
    apply_retention()
    assert (say(session, "And more").status, tables_with(SECRET)) == ("succeeded", [])
    assert "Notes: none" in model.requests[-1].messages[0].text


@pytest.mark.parametrize("mode", ["react", "plan"])
@pytest.mark.parametrize("source_is_deleted", [False, True])
def test_copies_that_an_earlier_version_left_behind_are_found(session, model, say, mode, source_is_deleted):
    take_turn(mode, session, model, say)
    fork_session(session, up_to_message_id=session.history()[1].pk)
    if source_is_deleted:
        actions.delete_session(session)
    Turn.objects.update(copy_of=None)
    CallRecord.objects.update(arguments="", result="", payloads_dropped=True)

    migration = import_module("apps.turns.migrations.0005_link_forks")
    with connection.cursor() as cursor:
        cursor.execute(migration.LINK_TO_ORIGINALS)
    migration.link_by_records(apps, None)
    drop_earlier_copies()
    assert tables_with(SECRET) == []
