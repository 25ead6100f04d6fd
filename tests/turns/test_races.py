"""Things that are deleted, changed or done twice while a turn runs or waits."""

import asyncio
from contextlib import aclosing, nullcontext

import pytest
from django.db import connection, transaction

from apps.accounts.actions import delete_user
from apps.agents.models import Agent
from apps.approvals.models import Approval
from apps.approvals.receivers import end_approvals_and_grants_of_tools
from apps.audit.models import CallRecord
from apps.chat.streams import Stream
from apps.chat.viewers import Viewer
from apps.core import loop
from apps.core.net.redis import sync_client
from apps.gateway import database
from apps.gateway.context import FenceLost
from apps.policies.models import Policy
from apps.providers.models import ModelCard
from apps.turns import actions, broadcast, live_text, turn_waits
from apps.turns.engine import worker
from apps.turns.models import DailyUsage, Session, Turn
from apps.turns.prompt import Prompt
from tests.harness.waiting import wait_for
from tests.locks import waiting_for_a_lock
from tests.scripted_model import hold, text


@pytest.fixture
def bank(tool_server, register):
    return register(tool_server, code="bank")


def in_another_thread(function, *args, **kwargs):
    return loop.submit(loop.in_thread(function, *args, **kwargs))


def statuses(model):
    return list(model.objects.values_list("status", flat=True))


def test_deleting_an_agent_cancels_its_approvals_and_ends_their_turns(session, bank, paying, work):
    turn = work(paying(bank))
    session.agent.delete()
    assert (statuses(Approval), statuses(CallRecord), work(turn).status) == (["cancelled"], ["cancelled"], "failed")


def test_a_superuser_deletes_a_user_who_has_chatted_and_their_approvals_go(
    session, bank, paying, work, client, make_user
):
    work(paying(bank))
    client.force_login(make_user(is_superuser=True))
    assert client.post(f"/admin/accounts/user/{session.user_id}/delete/", {"post": "yes"}).status_code == 302
    assert (statuses(Approval), statuses(CallRecord), statuses(Turn)) == (["cancelled"], ["cancelled"], [])


def test_deleting_a_user_stops_their_running_call(session, bank, paying, tool_server, make_user):
    Policy.objects.create(effect="ALLOW", tool_name="pay")
    working = loop.submit(worker.work_on(session.pk, paying(bank, hold=True).pk))
    tool_server.wait_for_call("pay")
    delete_user(session.user, actor=make_user(is_superuser=True))
    assert statuses(CallRecord) == ["unknown"]
    working.result(60)


def test_withdrawing_an_approval_takes_its_locks_in_the_order_of_a_call_that_uses_it(bank, paying, work):
    turn = work(paying(bank))
    with transaction.atomic():
        Turn.objects.select_for_update(no_key=True).get(pk=turn.pk)
        withdrawing = in_another_thread(end_approvals_and_grants_of_tools, bank.pk, None)
        waiting_for_a_lock(withdrawing)
        assert Approval.objects.select_for_update(nowait=True).get().status == "pending"
    withdrawing.result(60)


@pytest.mark.parametrize("method", ["delete", "patch"])
def test_a_session_that_is_deleted_during_a_request_is_not_found(session, api_as, method):
    request, path = getattr(api_as(session.user), method), f"/api/session/{session.pk}"
    with transaction.atomic():
        actions.delete_session(session)
        response = in_another_thread(request, path, {"title": "New"}, format="json")
        waiting_for_a_lock(response)
    assert response.result(60).status_code == 404


def test_a_first_message_that_is_sent_twice_at_once_makes_one_turn(session, api_as):
    body = {"agentId": session.agent_id, "message": "Hi", "idempotencyKey": "once"}
    first, second = api_as(session.user), api_as(session.user)
    with transaction.atomic():
        assert first.post("/api/chat/events", body, format="json").status_code == 200
        response = in_another_thread(second.post, "/api/chat/events", body, format="json")
        waiting_for_a_lock(response)
    assert (response.result(60).status_code, Turn.objects.count()) == (200, 1)


def test_a_session_keeps_its_agent_while_a_turn_is_unfinished(session, api_as):
    api, path = api_as(session.user), f"/api/session/{session.pk}"
    other = {"agentId": Agent.objects.create(name="Other", code="other").pk}
    actions.accept_turn(session, Prompt("Hi"))
    assert api.patch(path, other, format="json").status_code == 409
    assert api.put(path, {"agentId": session.agent_id, "title": "New"}, format="json").status_code == 200
    actions.cancel_session(session)
    assert api.patch(path, other, format="json").status_code == 200
    assert Session.objects.get().agent.code == "other"


def test_a_reply_that_is_stopped_counts_towards_the_daily_tokens(session, model):
    Agent.objects.update(model=ModelCard.objects.create(**model.fields()))
    model.reply(text("word " * 600, hold()))
    turn = actions.accept_turn(session, Prompt("Talk"))
    working = loop.submit(worker.work_on(session.pk, turn.pk))
    wait_for(lambda: any(map(live_text.text_so_far, Turn.objects.get().open_blocks)))
    actions.cancel_session(session)
    working.result(60)
    assert DailyUsage.objects.get().tokens >= 600


def test_a_summary_that_is_stopped_counts_towards_the_daily_tokens(session, model, work):
    Agent.objects.update(model=ModelCard.objects.create(**model.fields(context_tokens=8000, max_tokens=1000)))
    model.reply("word " * 5000)
    work(actions.accept_turn(session, Prompt("Talk")))
    before = DailyUsage.objects.get().tokens
    model.reply(summarising := hold())
    working = loop.submit(worker.work_on(session.pk, actions.accept_turn(session, Prompt("More")).pk))
    summarising.wait(60)
    actions.cancel_session(session)
    working.result(60)
    assert "<transcript>" in model.requests[-1].text
    assert DailyUsage.objects.get().tokens > before + 1000


def test_a_write_that_is_sent_again_after_a_lost_answer_is_stored_once(session, monkeypatch):
    async def twice(*statement, fetch=database.fetch):
        await fetch(*statement)
        return await fetch(*statement)

    run = worker.claim(session.pk, actions.accept_turn(session, Prompt("Hi")).pk)
    before = session.events.count()
    monkeypatch.setattr(database, "fetch", twice)
    with pytest.raises(FenceLost):
        loop.run(run.append(lambda journal: journal.show({"id": "one", "kind": "text"})))
    assert session.events.count() == Session.objects.get().last_seq == before + 1


def test_a_write_that_waited_behind_a_stop_stores_nothing(session):
    run = worker.claim(session.pk, actions.accept_turn(session, Prompt("Hi")).pk)
    with transaction.atomic():
        actions.cancel_session(session)
        writing = loop.submit(run.append(lambda journal: (journal.store("assistant", []), journal.notice("Late"))))
        waiting_for_a_lock(writing)
    with pytest.raises(FenceLost):
        writing.result(60)
    last = session.events.latest("seq")
    assert (last.body["type"], last.seq, session.messages.count()) == ("result", Session.objects.get().last_seq, 1)


def test_a_write_that_waited_behind_a_new_message_is_numbered_after_it(session):
    run = worker.claim(session.pk, actions.accept_turn(session, Prompt("Hi")).pk)
    with transaction.atomic():
        actions.accept_turn(session, Prompt("And then?"))
        writing = loop.submit(run.append(lambda journal: journal.show({"id": "one", "kind": "text"})))
        waiting_for_a_lock(writing)
    writing.result(60)
    events = list(session.events.order_by("seq"))
    assert [event.seq for event in events] == list(range(1, Session.objects.get().last_seq + 1))
    assert events[-1].body["block"]["id"] == "one"


def test_a_message_that_arrives_just_as_the_turn_before_it_ends_is_woken(session, model):
    Agent.objects.update(model=ModelCard.objects.create(**model.fields()))
    model.reply(text("Done", last_word := hold()))
    working = loop.submit(worker.work_on(session.pk, actions.accept_turn(session, Prompt("Hi")).pk))
    wait_for(lambda: Turn.objects.get().open_blocks)
    with transaction.atomic():
        actions.accept_turn(session, Prompt("And then?"))
        last_word.release()
        waiting_for_a_lock(working)
    working.result(60)
    first, second = Turn.objects.order_by("position")
    assert (first.status, first.messages.count(), second.due_at is not None) == ("succeeded", 2, True)


def test_a_large_event_reaches_its_stream_whole_without_passing_through_redis(session, monkeypatch):
    monkeypatch.setattr("apps.chat.streams.watching", nullcontext)  # Or the stream would heal by itself.
    run = worker.claim(session.pk, actions.accept_turn(session, Prompt("Hi")).pk)
    stream = Stream(Viewer(session.user), session.pk, after=Session.objects.get().last_seq - 1)
    block = {"id": "one", "kind": "tool", "images": ["x" * 1_000_000]}

    async def show():
        async with asyncio.timeout(60), aclosing(stream.events()) as events:
            last = await anext(events)
            async with broadcast.sessions().subscribe(session.pk) as inbox:
                await run.append(lambda journal: journal.show(block))
                while (heard := await inbox.get()) != {"stored": last["seq"] + 1}:
                    assert len(str(heard)) < 10_000
            return await anext(events)

    assert loop.run(show())["block"] == block


def test_text_that_is_flushed_after_a_stop_does_not_stay_in_redis():
    loop.run(live_text.LiveText(Session().pk, "late", sent=5).add("more"))
    assert sync_client().ttl("interlock:block:late") > 0


def test_a_transaction_that_postgresql_ends_leaves_the_turn_to_be_claimed_again(
    session, bank, paying, work, monkeypatch
):
    def time_out(journal, *args, **kwargs):
        monkeypatch.undo()
        with connection.cursor() as cursor:
            cursor.execute("DO $$ BEGIN RAISE idle_in_transaction_session_timeout; END $$")

    turn = paying(bank)
    monkeypatch.setattr(turn_waits, "pause", time_out)
    assert work(turn).status == "running"
    Turn.objects.update(due_at=turn.created_at)
    assert work(turn).status == "waiting_approval"
