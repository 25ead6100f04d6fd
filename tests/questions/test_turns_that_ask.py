import json
import signal

import pytest
from django.utils import timezone

from apps.accounts.actions import issue_key
from apps.accounts.models import Key
from apps.agents.actions import set_subagents
from apps.agents.models import Agent
from apps.core import loop
from apps.gateway import tasks
from apps.notifications.models import Delivery, Webhook
from apps.providers.models import ModelCard
from apps.questions.models import Question
from apps.turns import actions, exports
from apps.turns.engine import worker
from apps.turns.forks import fork_session
from apps.turns.models import Session, Turn
from apps.turns.prompt import Prompt
from tests import chaos
from tests.conversations import Conversation, assert_well_formed, build_agent, register_server
from tests.harness.waiting import wait_for
from tests.questions.interviews import LISTED, ONE, accept, form
from tests.scripted_model import call
from tests.turns.conftest import stop_working

ADA = accept(name="Ada")


@pytest.fixture
def ask(client):
    """Takes a turn as far as its question, as the chat page would send it."""

    def send(world, rounds=ONE, **arguments):
        session = actions.start_session(Session(user=world.user, agent=world.agent))
        client.force_login(world.user)
        body = {"call": {"tool": "box__interview", "arguments": {"rounds": rounds, **arguments}}}
        sent = client.post(f"/api/session/{session.pk}/turn", body, content_type="application/json")
        return work(Turn.objects.get(pk=sent.json()["turnId"]))

    yield send
    loop.run(stop_working())


def work(turn):
    loop.run(worker.work_on(turn.session_id, turn.pk))
    turn.refresh_from_db()
    return turn


def events_of(turn, kind=None):
    return [event.public() for event in turn.session.events.order_by("seq") if kind in (None, event.body["type"])]


def answer(client, question_id, body, **headers):
    return client.post(f"/api/question/{question_id}/answer", body, content_type="application/json", headers=headers)


def test_a_sub_agents_question_is_passed_up_to_the_turn_that_asked_it(either, ask, client, model):
    lead = Agent.objects.create(name="Lead", code="lead")
    lead.groups.set(either.agent.groups.all())
    Agent.objects.update(model=ModelCard.objects.create(**model.fields()))
    set_subagents(lead, [either.agent])
    model.reply(call("box__interview", {"rounds": ONE}))
    model.reply("Thanks.")
    prompt = Prompt(call={"tool": f"ask_{either.agent.code}", "arguments": {"message": "Ask her"}})
    session = actions.start_session(Session(user=either.user, agent=lead))
    parent = work(actions.accept_turn(session, prompt, answers_questions=True))
    child = work(Turn.objects.get(session__parent=session))

    waiting = events_of(parent)[-1]
    assert (waiting["waitingFor"], waiting["questionIds"]) == ("question", [Question.objects.get().pk])
    client.force_login(either.user)
    answer(client, *waiting["questionIds"], ADA)
    assert [work(turn).status for turn in (child, parent)] == ["succeeded"] * 2
    assert [event["status"] for event in events_of(parent, "question")] == ["pending", "accepted"]


def test_a_turn_waits_for_each_answer_and_goes_on(either, ask, client):
    turn = ask(either, ONE * 2)
    for _ in range(2):
        (question,) = client.get(f"/api/question?status=pending&sessionId={turn.session_id}").json()["items"]
        waiting = events_of(turn)[-1]
        assert (waiting["waitingFor"], waiting["questionIds"], turn.due_at) == ("question", [question["id"]], None)
        assert turn.open_blocks[question["blockId"]]["status"] == "question"
        assert answer(client, question["id"], accept()).json() == {"content": {"name": ["This field is required."]}}
        assert [answer(client, question["id"], ADA).json()["status"] for _ in range(2)] == ["accepted"] * 2
        assert answer(client, question["id"], {"action": "decline"}).status_code == 409
        work(turn)

    assert (turn.status, either.box.ledger, either.record.status) == ("succeeded", [[ADA, ADA]], "succeeded")
    assert [event["status"] for event in events_of(turn, "question")] == ["pending", "accepted"] * 2
    assert_well_formed(events_of(turn))
    recorded = client.get(f"/api/call-log/{either.record.pk}").json()["questions"]
    assert [each["content"] for each in recorded] == [{"name": "Ada"}] * 2

    fork = fork_session(turn.session)
    assert json.loads("".join(exports.as_json(fork)))["turns"][0]["status"] == "succeeded"
    actions.delete_session(turn.session)
    assert (Question.objects.count(), "Ada" in either.record.questions) == (0, True)


def test_stop_closes_the_question_and_ends_the_record(either, ask, client):
    turn = ask(either)
    actions.cancel_session(turn.session)
    question = Question.objects.get()
    assert (question.status, question.request_state) == ("cancelled", "")
    assert answer(client, question.pk, ADA).status_code == 409
    assert either.record.status == ("unknown" if either.box.legacy else "cancelled")
    assert "did not run" not in either.record.result
    assert_well_formed(events_of(turn))
    if either.box.legacy:
        wait_for(lambda: either.box.cancelled or either.box.ledger == [[{"action": "cancel"}]])


def test_stop_reaches_a_tool_that_has_had_its_answer(start, ask, client):
    world = start("open-http")
    turn = ask(world, hold=True)
    answer(client, Question.objects.get().pk, ADA)
    wait_for(lambda: world.box.ledger)
    actions.cancel_session(turn.session)
    wait_for(lambda: world.box.cancelled)
    assert world.record.status == "unknown"


def test_the_turn_goes_on_when_nobody_answers(start, ask):
    turn = ask(start(), [{"first": form(), "second": form()}])
    Question.objects.update(expires_at=timezone.now())
    tasks.sweep()
    assert "not answered in time" in events_of(work(turn), "result")[0]["error"]


def test_a_key_claims_nothing_unless_it_says_so_and_sees_only_its_own_questions(start, ask, client):
    world = start()
    turn = ask(world)
    client.logout()
    bearer = {"Authorization": f"Bearer {issue_key(Key(name='script', user=world.user))}"}
    assert answer(client, Question.objects.get().pk, ADA, **bearer).status_code == 404
    assert client.get("/api/question", headers=bearer).json()["total"] == 0
    for more, claims in (({}, False), ({"answersQuestions": True}, True)):
        body = {"call": {"tool": "box__echo"}, **more}
        sent = client.post(
            f"/api/session/{turn.session_id}/turn", body, content_type="application/json", headers=bearer
        )
        assert Turn.objects.get(pk=sent.json()["turnId"]).answers_questions is claims


def test_only_the_person_is_mailed_and_not_once_they_have_answered(start, ask, client, settings):
    settings.EMAIL_HOST = "127.0.0.1"
    world = start()
    world.user.email = "ada@example.com"
    world.user.save()
    Webhook.objects.create(name="Room", url="https://example.com/hook")
    turn = ask(world)
    mail = Delivery.objects.get()
    assert (mail.email, mail.session_id, "Your name" in mail.text) == ("ada@example.com", turn.session_id, False)
    answer(client, Question.objects.get().pk, ADA)
    assert Delivery.objects.get().status == "withdrawn"


def test_forms_outlast_restarts_unless_the_process_that_holds_the_call_dies(crash_site, model, start_tool_server):
    site = crash_site

    def asking(box, calls=1):
        server = register_server(site, box)
        chat = Conversation(site, build_agent(site, model, server=server, allow=["interview"]))
        model.reply(*(call(f"{server['code']}__interview", {"rounds": ONE, "n": n}) for n in range(calls)))
        turn = chat.send("Ask me", answersQuestions=True)
        return chat, turn, chat.wait("turn.status", waitingFor="question")["questionIds"]

    def finish(chat, turn, question_ids):
        model.reply("Thanks.")
        for question_id in question_ids:
            chat.api.post(f"/api/question/{question_id}/answer", json=ADA).raise_for_status()
        assert chat.result(turn)["answer"] == "Thanks."
        assert [record["status"] for record in chat.calls] == ["succeeded"] * len(question_ids)
        assert_well_formed(chat.events)

    modern, older = start_tool_server(tools=LISTED), start_tool_server(legacy=True, tools=LISTED)
    in_rounds, held_open = asking(modern, calls=2), asking(older, calls=2)
    chaos.signal_all(site, "web", signal.SIGKILL)
    site.wait_until_whole()
    finish(*held_open)

    chat, turn, (question_id,) = asking(older)
    model.reply("It was cut off.")
    site.stop()
    site.start()
    assert chat.result(turn)["answer"] == "It was cut off."
    assert [record["status"] for record in chat.calls] == ["unknown"]
    assert chat.api.get(f"/api/question/{question_id}").json()["status"] == "cancelled"
    finish(*in_rounds)
    assert modern.ledger == older.ledger == [[ADA]] * 2
