import asyncio
import json
import threading

from mcp.shared.exceptions import MCPError

from apps.agents.models import Agent
from apps.approvals.models import Approval
from apps.audit.models import CallRecord
from apps.core import bulk
from apps.masking.masker import Masker
from apps.servers.models import Tool
from tests.gateway.client import request
from tests.gateway.upstream import text_result
from tests.gateway.world import text_of
from tests.masking.samples import CARD, KEY, KEYS, SECRET, card


def recorded():
    return repr(list(CallRecord.objects.values()))


def test_a_new_agent_masks_keys_in_every_part_of_a_result_and_in_its_record(world, upstream):
    image = {"type": "image", "mimeType": "image/png", "data": f"AAA/{KEYS['AWS']}"}

    def result(key):
        resource = {"type": "resource", "resource": {"uri": "file:///.env", "text": f"TOKEN={key}"}}
        link = {"type": "resource_link", "name": "feed", "uri": f"https://example.org/?token={key}"}
        content = [{"type": "text", "text": json.dumps({"token": key})}, resource, link, image]
        return {"content": content, "structuredContent": {"tokens": [key]}, "_meta": {"used": key}, "isError": False}

    upstream.behaviour["look"] = result(KEY)
    assert world.call("look").result == json.loads(CallRecord.objects.get().result) == result(SECRET)


def test_a_changed_mask_holds_from_the_next_call(world, upstream):
    number = card()
    upstream.behaviour["look"] = text_result(f"{KEY} {number}")
    for mask, text in [(["cards"], f"{KEY} {CARD}"), ([], f"{KEY} {number}")]:
        Agent.objects.update(mask=mask)
        assert text_of(world.call("look")) == text


def test_errors_and_progress_are_masked(world, upstream):
    heard = []

    async def fail(context):
        await context.session.report_progress(1, 2, f"Trying {KEY}")
        while not heard:  # noqa: ASYNC110 - filled on another loop
            await asyncio.sleep(0.01)
        raise MCPError(-32000, f"{KEY} has expired.")

    async def on_progress(progress, total, message):
        heard.append(message)

    upstream.behaviour["look"] = fail
    assert f"{SECRET} has expired." in text_of(world.call("look", on_progress=on_progress))
    assert heard == [f"Trying {SECRET}"]
    assert KEY not in recorded()


def test_a_marker_is_never_sent_on_even_by_an_agent_that_masks_nothing(world, upstream):
    for mask in (["secrets"], []):
        Agent.objects.update(mask=mask)
        outcome = world.call("pay", {"amount": 5, "files": [{"text": f"TOKEN={SECRET}\nDEBUG=1"}]})
        assert (outcome.status, "marker of a masked value" in outcome.reason) == ("invalid", True)
        assert SECRET in text_of(outcome)
    assert (upstream.ledger, Approval.objects.count()) == ([], 0)
    assert world.call("look", {"text": "[masked] [masked:KIND] [masked:cardinal]"}).status == "succeeded"


def test_a_call_that_is_cancelled_while_it_is_masked_keeps_its_masked_result(world, upstream, monkeypatch):
    began = threading.Event()

    async def step(pacer):
        if not began.is_set():
            began.set()
            await asyncio.Event().wait()

    monkeypatch.setattr(bulk.Pacer, "step", step)
    world.rule("ALLOW")
    upstream.behaviour["pay"] = text_result(KEY)
    running = world.begin()
    assert began.wait(30)
    running.cancel()
    record = CallRecord.objects.get()
    assert (record.status, text_of(json.loads(record.result))) == ("succeeded", SECRET)


def test_a_result_that_cannot_be_masked_is_withheld(world, upstream, monkeypatch):
    monkeypatch.setattr(Masker, "masked", lambda masker, value: 1 / 0)
    upstream.behaviour["look"] = text_result(KEY)
    outcome = world.call("look")
    assert (outcome.status, "withheld" in text_of(outcome), KEY in recorded()) == ("succeeded", True, False)


def test_a_client_is_offered_an_output_schema_that_a_marker_fits(world, rpc):
    def schema(**demands):
        return {"type": "object", "properties": {"link": {"type": "string", **demands}}}

    Tool.objects.filter(name="look").update(output_schema=schema(format="uri"))
    for mask, offered in [(["secrets"], schema()), ([], schema(format="uri"))]:
        Agent.objects.update(mask=mask)
        assert rpc.result(request("tools/list"))["tools"][0]["outputSchema"] == offered
