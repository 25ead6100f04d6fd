"""No way of sending a request again repeats a turn's effects."""

from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest

from tests.chatting import PAYMENT, call_statuses
from tests.openai_api.talk import chat, content_of
from tests.scripted_model import call, hold, status

SMALL_PAYMENT = call("pay_supplier", PAYMENT | {"amount": 5})


@pytest.fixture
def may_pay(site, clerk):
    site.create("policy", agentId=clerk["id"], toolName="pay_supplier", effect="ALLOW", condition="args.amount < 10")


def test_a_held_call_gives_its_link_and_the_same_request_then_fetches_the_answer(create, site, model, clerk, turns):
    model.reply(call("pay_supplier", PAYMENT))
    model.reply("Paid.")
    errors = []
    for stream in (False, True):
        with pytest.raises(openai.APIError) as raised:
            content_of(create(messages=chat("Pay"), stream=stream))
        errors.append(raised.value)
    assert isinstance(errors[0], openai.ConflictError)
    assert errors[0].body == errors[1].body
    (approval_id,) = errors[0].body["approval_ids"]
    assert f"{site.url}/approvals#{approval_id}" in errors[0].body["message"]

    site.api.post(f"/api/approval/{approval_id}/approve", json={}).raise_for_status()
    assert content_of(create(messages=chat("Pay"))) == "Paid."
    assert (call_statuses(site, clerk), len(turns())) == (["succeeded"], 1)


def test_the_sdks_retry_after_a_timeout_joins_the_turn(site, member, model, clerk, may_pay, turns):
    model.reply(SMALL_PAYMENT)
    model.reply(pause := hold(), "Paid.")

    def before_each_try(request):
        if request.headers["x-stainless-retry-count"] == "0":
            request.extensions["timeout"] = {"read": 0.2}
        else:
            pause.release()

    http = httpx2.Client(event_hooks={"request": [before_each_try]})
    with openai.OpenAI(base_url=f"{site.url}/v1", api_key=member.key, http_client=http) as sdk:
        assert content_of(sdk.chat.completions.create(model=clerk["code"], messages=chat("Pay"))) == "Paid."
    assert (call_statuses(site, clerk), len(turns())) == (["succeeded"], 1)


def test_a_delivered_request_is_new_unless_its_sender_says_that_it_is_not(create, model):
    model.respond(lambda request: "Done.")

    def id_with(**headers):
        return create(messages=chat("Go"), extra_headers=headers).id

    assert id_with() != id_with() == id_with(**{"x-stainless-retry-count": "1"})
    with ThreadPoolExecutor(4) as threads:
        ids = list(threads.map(lambda key: id_with(**{"Idempotency-Key": f"{id(model)}{key}"}), "aabb"))
    assert ids[0] == ids[1] != ids[2] == ids[3]
    with pytest.raises(openai.ConflictError, match="already used"):
        create(messages=chat("Other"), extra_headers={"Idempotency-Key": f"{id(model)}a"})
    assert len(model.requests) == 4


@pytest.mark.parametrize("again", [chat("Pay"), chat("Pay") + chat("Go on")], ids=["the same", "go on"])
def test_after_a_failure_an_effect_is_not_repeated_unasked(create, site, model, clerk, may_pay, again):
    model.reply(SMALL_PAYMENT)
    model.reply(status(403))
    model.reply(SMALL_PAYMENT)
    with pytest.raises(openai.InternalServerError):
        create(messages=chat("Pay"))
    with pytest.raises(openai.ConflictError) as raised:
        create(messages=again)
    approval = site.api.get(f"/api/approval/{raised.value.body['approval_ids'][0]}").json()
    assert approval["cause"] == "repeat"
    site.api.post(f"/api/session/{raised.value.response.headers['Interlock-Session-Id']}/cancel").raise_for_status()
