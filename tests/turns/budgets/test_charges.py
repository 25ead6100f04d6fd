"""Every request that a provider may bill is counted, once."""

from decimal import Decimal

import pytest
from django.utils import timezone

from apps.core import loop
from apps.gateway import database
from apps.providers.models import ModelCard
from apps.turns import actions
from apps.turns.budgets.models import Budget
from apps.turns.engine import worker
from apps.turns.models import DailyUsage, Turn
from apps.turns.prompt import Prompt
from tests.scripted_model import PROVIDERS, call, cut, hold, raw, status, text, thinking
from tests.turns.budgets.conftest import PRICES, result_of, total_cost

# Estimated at 1,008 tokens, which cost 5.04.
LONG = "abc" * 1000


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_request_that_is_stopped_before_its_first_token_counts_though_its_session_goes(send, model, card, provider):
    ModelCard.objects.update(**model.fields(provider, **PRICES))
    model.usage["input"] = 1008
    model.reply(asking := hold())
    turn = send(LONG)
    working = loop.submit(worker.work_on(turn.session_id, turn.pk))
    asking.wait()
    actions.cancel_session(turn.session)
    actions.delete_session(turn.session)
    working.result(60)
    assert Decimal("5.04") <= total_cost() < Decimal("5.2")


def test_a_broken_stream_counts_at_the_prices_of_its_cache_and_a_refused_request_does_not(send, work, model):
    ModelCard.objects.update(cache_read_price=500)
    model.usage["cache_read"] = 1000
    model.reply(status(503))
    model.reply(text("abc" * 40), cut())
    turn = work(send())
    # Each has 0.5 of input and 0.5 from the cache. The broken one wrote 40 tokens, and the whole one 20.
    assert (turn.status, len(model.requests), turn.cost, total_cost()) == ("succeeded", 3, 3.5, 3.5)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_thinking_that_broke_off_counts_by_its_time_up_to_the_replys_limit(send, work, model, monkeypatch, provider):
    monkeypatch.setattr("apps.providers.charges.THINKING_TOKENS_A_SECOND", 10**12)
    ModelCard.objects.update(**model.fields(provider, max_tokens=4000, input_price=0, output_price=25_000))
    model.reply(thinking("In short."), cut())
    model.reply(thinking("In short."), "Done.")
    # 4,000 tokens for the broken reply, and the 20 that the whole one reports.
    assert (work(send()).status, total_cost()) == ("succeeded", Decimal("100.5"))


def test_a_price_that_is_removed_under_a_running_turn_still_counts(session, send, model):
    Budget.objects.create(user=session.user, period="day", amount=3)
    model.reply(asking := hold(), call("unknown"))
    model.respond(lambda request: call("unknown"))
    turn = send()
    working = loop.submit(worker.work_on(turn.session_id, turn.pk))
    asking.wait()
    ModelCard.objects.update(model="home-made", input_price=None, output_price=None)
    asking.release()
    working.result(60)
    assert (len(model.requests), total_cost(), "is used up" in result_of(turn)["error"]) == (3, 3, True)


def test_a_retry_is_checked_like_any_request(session, send, work, model):
    Budget.objects.create(user=session.user, period="day", amount=1)
    model.reply(text("abc" * 40), cut())
    assert "is used up" in result_of(work(send()))["error"]
    assert len(model.requests) == 1


@pytest.mark.parametrize(("usage", "cost"), [({}, "6.04"), ({"prompt_tokens": 2000}, "11")])
def test_what_a_server_does_not_report_is_estimated(send, work, model, usage, cost):
    ModelCard.objects.update(**model.fields("openai-compatible", **PRICES))
    model.reply(raw([{"choices": [{"delta": {"content": "abc" * 40}, "finish_reason": "stop"}], "usage": usage}]))
    assert (work(send(LONG)).status, total_cost()) == ("succeeded", Decimal(cost))


def test_a_long_prompt_is_charged_at_the_vendors_higher_tier(send, work, model):
    ModelCard.objects.update(model="claude-sonnet-4-5", input_price=None, output_price=None)
    model.usage["input"] = 300_000
    work(send())
    # 6 and 22.5 a million, where a short prompt pays 3 and 15.
    assert total_cost() == Decimal("1.80045")


def test_each_piece_of_a_summary_counts_and_is_checked(session, card, work, model):
    ModelCard.objects.update(context_tokens=8000, max_tokens=1000)
    model.reply("word " * 5000)
    work(actions.accept_turn(session, Prompt("Talk")))
    Budget.objects.create(user=session.user, period="day", amount=2)
    turn = work(actions.accept_turn(session, Prompt("More")))
    assert "<transcript>" in model.requests[-1].text
    assert (len(model.requests), total_cost(), "is used up" in result_of(turn)["error"]) == (2, 2, True)


def test_the_request_of_a_worker_that_vanished_counts(send, work):
    turn = send(LONG)
    worker.claim(turn.session_id, turn.pk)
    Turn.objects.update(due_at=timezone.now())
    assert (work(turn).status, total_cost()) == ("succeeded", Decimal("6.04"))


def test_a_charge_whose_write_is_stored_but_not_confirmed_counts_once(send, work, monkeypatch):
    async def twice(statement, params, fetch=database.fetch):
        if '"spent":[' in params.get("entries", ""):
            await fetch(statement, params)
        return await fetch(statement, params)

    monkeypatch.setattr(database, "fetch", twice)
    assert (work(send()).status, DailyUsage.objects.get().tokens) == ("succeeded", 120)
