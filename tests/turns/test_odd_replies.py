"""What one model sends is the trouble of its own turn alone."""

import asyncio

import pytest

from apps.agents.models import Agent
from apps.core import loop
from apps.providers.models import ModelCard
from apps.providers.replies.token_counts import MOST_TOKENS
from apps.turns import actions, live_text
from apps.turns.engine import worker
from apps.turns.models import DailyUsage, Session
from apps.turns.prompt import Prompt
from tests.scripted_model import call, raw


@pytest.fixture
def card(session, model):
    Agent.objects.update(model=ModelCard.objects.create(**model.fields("openai-compatible")))


@pytest.fixture
def answer_with(session, model, card, work, monkeypatch):
    monkeypatch.setattr("apps.turns.engine.retries.PAUSES", ())

    def take_turn(*contents, deltas=(), usage=None):
        chunks = [{"choices": [{"delta": delta}]} for delta in [*({"content": each} for each in contents), *deltas]]
        model.reply(raw([*chunks, {"choices": [{"delta": {}, "finish_reason": "stop"}], "usage": usage}]))
        work(actions.accept_turn(session, Prompt("Hi")))
        return session.events.latest("seq").body

    return take_turn


def test_content_that_is_a_list_of_thinking_and_text_parts_is_read(session, answer_with):
    thought = {"type": "thinking", "thinking": [{"type": "text", "text": "Hm."}]}
    assert answer_with([thought], [thought, {"type": "text", "text": "Hel"}], "lo")["answer"] == "Hello"
    parts = session.messages.latest("pk").parts
    assert [(part.kind, part.text) for part in parts] == [("thinking", "Hm.Hm."), ("text", "Hello")]


@pytest.mark.parametrize("content", [42, {"text": "Hi"}, [7]])
def test_content_that_is_no_text_is_blamed_on_the_model(answer_with, content):
    assert "did not answer as a model API does" in answer_with(content)["error"]


def test_a_tool_name_that_comes_late_and_is_no_text_fails_the_turn_and_is_not_stored(session, answer_with):
    fragments = [{"id": "c1", "function": {"arguments": "{}"}}, {"function": {"name": ["pay"]}}]
    assert answer_with(deltas=[{"tool_calls": [fragment]} for fragment in fragments])["status"] == "failed"
    assert answer_with("Hello")["answer"] == "Hello"


@pytest.mark.parametrize(("count", "counted"), [(-500, 0), (10**30, MOST_TOKENS), (float("inf"), 0)])
def test_an_impossible_count_of_tokens_does_not_lose_the_answer(answer_with, count, counted):
    result = answer_with("Hello", usage={"prompt_tokens": 1, "completion_tokens": count})
    assert (result["answer"], result["usage"]["outputTokens"]) == ("Hello", counted)


@pytest.mark.parametrize(
    ("contents", "said"),
    [([], "reply was empty"), (["\n", " "], "reply was empty"), (["<think>Hm.</think>"], "The model thought")],
)
def test_an_empty_reply_says_so_and_the_session_goes_on(answer_with, contents, said):
    result = answer_with(*contents)
    assert (result["status"], said in result["error"]) == ("failed", True)
    assert answer_with("Hello")["answer"] == "Hello"


def test_an_empty_reply_after_a_call_says_that_the_call_stands(session, model, card, work):
    model.reply(call("unknown"))
    model.reply()
    work(actions.accept_turn(session, Prompt("Hi")))
    assert "What the tools did still stands" in session.events.latest("seq").body["error"]


def test_text_that_turns_out_to_be_thinking_is_shown_again_as_that(session, model, card, work):
    model.reply("Ask.\n</think>\n\nAsking.", call("unknown"))
    model.reply("Hm.\n</think>\n\nHello")
    work(actions.accept_turn(session, Prompt("Hi")))
    bodies = [event.body for event in session.events.order_by("seq")]
    kept = [body["block"] for body in bodies if body["type"] == "block.end" and not body.get("discarded")]
    assert [block["kind"] for block in kept] == ["user", "thinking", "text", "tool", "thinking", "text"]
    assert bodies[-1]["answer"] == "Hello"


def test_a_server_that_reports_no_usage_does_not_get_round_the_daily_limit(answer_with):
    answer_with("Hello " * 100)
    assert DailyUsage.objects.get().tokens > 200


def test_odd_replies_fail_no_turn_that_runs_beside_them(session, model, card, monkeypatch):
    monkeypatch.setattr("apps.turns.engine.retries.PAUSES", ())
    odd = [
        {"content": "\0\udc00"},
        {"content": [7]},
        {"tool_calls": [{"id": "\0", "function": {"name": "\0\udc00", "arguments": "\0"}}], "refusal": "No."},
        {"content": "Hi", "reasoning_details": [{"data": float("inf"), "index": 10**400}]},
    ]
    deltas = [each for delta in odd for each in (delta, {"content": "Hello"})]
    model.respond(lambda request: raw([{"choices": [{"delta": deltas[int(request.text)], "finish_reason": "stop"}]}]))
    sessions = [actions.start_session(Session(user=session.user, agent=session.agent)) for _ in deltas]
    turns = [actions.accept_turn(each, Prompt(str(number))) for number, each in enumerate(sessions)]

    async def work_together():
        await asyncio.gather(*(worker.work_on(turn.session_id, turn.pk) for turn in turns))

    loop.run(work_together())
    results = [each.events.latest("seq").body for each in sessions]
    assert [result["answer"] for result in results[1::2]] == ["Hello"] * len(odd)
    assert "Interlock itself" not in str(results)


def test_a_delta_that_cannot_be_sent_fails_no_other_stream():
    sound, odd = (live_text.LiveText(Session().pk, name) for name in ("sound", "odd"))

    async def stream():
        return await asyncio.gather(sound.add("Hello"), odd.add(["Hello"]), return_exceptions=True)

    assert [type(ending) for ending in loop.run(stream())] == [type(None), TypeError]
    assert live_text.text_so_far("sound") == "Hello"


def test_a_reply_to_a_cut_request_is_discarded_and_still_counts_towards_the_day(session, model, card, work):
    model.pages = {"/props": {"default_generation_settings": {"n_ctx": 1024}}}
    model.reply("Fine.")
    work(actions.accept_turn(session, Prompt("word " * 2000)))
    assert "reads only 1,024 tokens" in session.events.latest("seq").body["error"]
    assert DailyUsage.objects.get().tokens > 1024
