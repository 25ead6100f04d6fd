"""A record holds references to its result's images, and everyone who reads it still gets the images."""

import json
from base64 import b64encode, encodebytes
from datetime import timedelta
from uuid import uuid4

import pytest
from django.utils import timezone

from apps.attachments.models import Attachment, Blob
from apps.audit import actions, result_images, verification
from apps.audit.evidence.issuing import Evidence
from apps.audit.heads import Broken
from apps.audit.models import CallRecord
from tests.audit.records import chunks, record, seal_everything
from tests.gateway.client import tool_call
from tests.gateway.upstream import text_result
from tests.screenshots import image_block, screenshot

PICTURE, OTHER = screenshot(side=250), screenshot(1, kind="JPEG")
BLOCK = image_block(PICTURE)
RESULT = {
    "content": [BLOCK, {"type": "text", "text": json.dumps({"small": b64encode(OTHER).decode(), "名": 1})}],
    "structuredContent": {"url": f"data:image/png;base64,{BLOCK['data']}"},
    "isError": False,
}


@pytest.fixture
def looked(world, upstream):
    upstream.behaviour["look"] = RESULT
    assert world.call("look").result == RESULT
    seal_everything()
    return CallRecord.objects.get()


def evidence():
    return [json.loads(line) for line in b"".join(Evidence().chunks()).splitlines()]


def test_each_image_is_stored_once_and_a_repeat_gets_it_from_the_record(world, upstream, rpc):
    world.rule("ALLOW")
    upstream.behaviour["pay"] = RESULT
    for _ in range(2):
        answer = rpc.result(tool_call(), {"Idempotency-Key": "once"})
        assert (answer["content"][:2], answer["structuredContent"]) == (RESULT["content"], RESULT["structuredContent"])
    assert len(upstream.ledger) == 1
    assert len(CallRecord.objects.get().result) < 600
    assert {each.read() for each in Attachment.objects.all()} == {PICTURE, OTHER}


def test_rest_and_exports_give_the_images_and_a_list_leaves_them_out(world, looked, client):
    client.force_login(world.user)
    called = client.post(f"/api/agent/{world.agent.pk}/call", {"tool": "bank__look"}, "application/json")
    assert called.json()["result"] == client.get(f"/api/call-log/{looked.pk}").json()["result"] == RESULT
    listed = client.get("/api/call-log").json()["items"][0]
    assert (listed["payloads"], listed["result"]) == ("cut", None)
    assert listed["cut"]["result"]["bytes"] == len(looked.whole_result.encode())
    lines = b"".join(chunks(client.get("/api/call-log/export?as=jsonl"))).splitlines()
    assert [json.loads(line)["result"] for line in lines] == [RESULT] * 2
    assert BLOCK["data"].encode() in b"".join(chunks(client.get("/api/call-log/export?as=csv")))
    assert Blob.objects.count() == 2


@pytest.mark.parametrize(
    "harm", [lambda: Blob.objects.update(content=b"another"), lambda: Attachment.objects.all().delete()]
)
def test_the_seal_binds_the_bytes(looked, harm):
    verification.verify()
    harm()
    assert not verification.is_intact(looked)
    for check in (verification.verify, evidence):
        with pytest.raises(Broken, match="an image in its result is missing or differs"):
            check()


def test_evidence_holds_the_images_and_its_lines_outlast_them(looked):
    before = evidence()
    assert [json.loads(line["result"]) for line in before if line["type"] == "payloads"] == [RESULT]
    assert actions.drop_payloads(timezone.now() + timedelta(seconds=1)) == 1
    assert not Blob.objects.exists()
    calls = [[line for line in lines if line["type"] == "call"] for lines in (before, evidence())]
    assert calls[0] == calls[1] != []


def test_text_cannot_pass_for_a_reference(world, upstream, looked):
    (reference,) = [block["data"] for block in json.loads(looked.result)["content"][:1]]
    for said in (reference, f"\\{reference}", reference.replace("sha256:", "sha256:0")):
        upstream.behaviour["look"] = result = {"content": [BLOCK, *text_result(said)["content"]], "isError": False}
        call_id = uuid4()
        assert [world.call("look", call_id=call_id).result for _ in range(2)] == [result] * 2
    upstream.behaviour["look"] = text_result(reference)
    world.call("look")
    seal_everything()
    verification.verify()
    assert json.loads(CallRecord.objects.latest("pk").whole_result)["content"][0]["text"] == reference


@pytest.mark.parametrize(
    "text",
    [
        encodebytes(PICTURE).decode(),
        BLOCK["data"][:1001],
        f"{BLOCK['data'][:1000]}AB==",
        f"AAAA{BLOCK['data']}",
        "/9j/ " * 5000,
    ],
    ids=["in lines", "cut short", "spare bits", "inside another file", "only signatures"],
)
def test_what_would_not_come_back_letter_for_letter_stays(text):
    encoded = json.dumps(text_result(text)).encode()
    assert result_images.taken_out(encoded) == (encoded, [])


def test_a_record_that_holds_its_image_itself_still_opens_and_verifies(db, client, make_user):
    client.force_login(user := make_user())
    old = record(user, result=json.dumps(RESULT))
    seal_everything()
    assert verification.is_intact(CallRecord.objects.get())
    assert client.get(f"/api/call-log/{old.pk}").json()["result"] == RESULT
