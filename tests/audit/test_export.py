import csv
import io
import json

import pytest
from django.utils import timezone

from apps.audit import actions, export
from apps.audit.models import CallRecord
from tests.audit.records import chunks, record

pytestmark = pytest.mark.django_db(transaction=True)


def table(response):
    return list(csv.DictReader(io.StringIO(b"".join(chunks(response)).decode("utf-8-sig"), newline="")))


def test_no_cell_can_run_as_a_formula(make_user, api_as):
    record(tool_name="=1+1", caller_name="@ada", reason=" +cmd", arguments="-2+3", agent_code="\tx", server_code="付款")
    (row,) = table(api_as(make_user(is_auditor=True)).get("/api/call-log/export"))
    cells = [row[name] for name in ("toolName", "callerName", "reason", "arguments", "agentCode", "serverCode")]
    assert cells == ["'=1+1", "'@ada", "' +cmd", "'-2+3", "'\tx", "付款"]


def test_every_record_comes_once_in_batches_bounded_by_rows_and_bytes(make_user, api_as, monkeypatch):
    monkeypatch.setattr(export, "BATCH_ROWS", 3)
    monkeypatch.setattr(export, "BATCH_BYTES", 1000)
    one_moment = timezone.now()
    made = [record(created_at=one_moment, result=json.dumps("x" * size)) for size in (1, 1, 1, 1, 2000, 2000)]
    record(status="denied")
    sent = chunks(api_as(make_user(is_auditor=True)).get("/api/call-log/export?as=jsonl&status=succeeded"))
    assert [chunk.count(b"\n") for chunk in sent if chunk] == [1, 1, 3, 1]
    assert [json.loads(line)["id"] for line in b"".join(sent).splitlines()] == [call.pk for call in reversed(made)]


def test_exports_show_the_same_payloads_as_the_list(make_user, api_as, client):
    operator, caller = make_user(is_operator=True), make_user()
    theirs, own = record(caller), record(operator)
    client.force_login(operator)
    for response in (api_as(operator).get("/api/call-log/export"), client.get("/admin/audit/callrecord/export.csv")):
        assert [(row["arguments"], row["payloads"]) for row in table(response)] == [
            (own.arguments, "shown"),
            ("", "hidden"),
        ]
    assert [int(row["id"]) for row in table(api_as(caller).get("/api/call-log/export"))] == [theirs.pk]
    assert len(table(client.get(f"/admin/audit/callrecord/export.csv?caller={caller.username}"))) == 1


@pytest.mark.parametrize(("role", "seen"), [("is_operator", False), ("is_auditor", True)])
def test_the_message_goes_wherever_the_arguments_go_and_nowhere_else(make_user, api_as, client, role, seen):
    call = record(make_user(), user_message="Pay the walrus", client="<b>desk</b>/2", client_address="192.0.2.7")
    record(make_user(), user_message="The walrus " + "付" * 9000)
    client.force_login(reader := make_user(**{role: True}))
    api, page = api_as(reader), client.get(f"/admin/audit/callrecord/{call.pk}/change/").text
    exports = [b"".join(chunks(api.get(f"/api/call-log/export?as={form}"))).decode() for form in ("csv", "jsonl")]
    for text in (page, *exports, api.get("/api/call-log").text, api.get(f"/api/call-log/{call.pk}").text):
        assert ("walrus" in text, "192.0.2.7" in text) == (seen, True)
    assert "&lt;b&gt;desk" in page
    assert api.get("/api/call-log?keyword=walrus").json()["total"] == 2 * seen
    for query in ("client=<B>DESK", "clientAddress=::ffff:192.0.2.7", "keyword=192.0.2.7"):
        assert [item["id"] for item in api.get(f"/api/call-log?{query}").json()["items"]] == [call.pk], query
    for query in ("client=<B>DESK", "client_address=192.0.2.7"):
        assert list(client.get(f"/admin/audit/callrecord/?{query}").context["cl"].result_list) == [call]
    assert api.get("/api/call-log?clientAddress=192.0.2").status_code == 400


def test_exports_carry_settlements_and_read_them_a_batch_at_a_time(make_user, api_as, django_assert_num_queries):
    operator = make_user(is_operator=True)
    record()
    for note in ("Refunded", "=Found"):
        settlement = actions.settle(record(status="unknown"), user=operator, outcome="took_effect", note=note)
    names = ("settlementOutcome", "settledById", "settledBy", "settledAt", "settlementNote")
    newest, _, plain = table(api_as(operator).get("/api/call-log/export"))
    when = settlement.created_at.isoformat().replace("+00:00", "Z")
    assert [newest[name] for name in names] == ["took_effect", str(operator.pk), operator.username, when, "'=Found"]
    assert {plain[name] for name in names} == {""}
    rows = b"".join(chunks(api_as(operator).get("/api/call-log/export?as=jsonl"))).splitlines()
    assert [json.loads(row)["settlementNote"] for row in rows] == ["=Found", "Refunded", None]
    with django_assert_num_queries(3):
        export._next_batch(CallRecord.objects.all())
