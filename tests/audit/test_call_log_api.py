from datetime import UTC, datetime

import pytest

from apps.audit import statistics
from tests.audit.records import record, seal_all


def ids(api, query=""):
    return [item["id"] for item in api.get(f"/api/call-log?{query}").json()["items"]]


@pytest.mark.parametrize(("role", "shown"), [("is_operator", False), ("is_auditor", True), ("is_superuser", True)])
def test_payloads_are_for_auditors_and_superusers_even_through_search(make_user, api_as, role, shown):
    call = record(make_user())
    api = api_as(make_user(**{role: True}))
    reply = api.get(f"/api/call-log/{call.pk}").json()
    assert reply["arguments"] == ({"order_id": "PO-1001", "amount": 1500} if shown else None)
    assert (reply["result"] is not None, reply["payloads"]) == (shown, "shown" if shown else "hidden")
    assert ids(api, "keyword=po-1001") == ids(api, "keyword=R-77") == ([call.pk] if shown else [])
    assert ids(api, "keyword=supplier+payer") == ids(api, f"keyword={call.trace_id}") == [call.pk]


def test_a_user_sees_their_own_calls_whole_and_no_others(make_user, api_as):
    ada = make_user()
    own, other = record(ada, arguments="{broken"), record(make_user())
    api = api_as(ada)
    page = api.get("/api/call-log").json()
    assert ([item["arguments"] for item in page["items"]], page["total"]) == (["{broken"], 1)
    assert ids(api, "keyword=R-77") == [own.pk]
    assert api.get(f"/api/call-log/{other.pk}").status_code == 404


def test_search_ignores_case_in_any_script_and_takes_wildcards_literally(make_user, api_as):
    call, _ = record(arguments='{"note":"Überweisung 付款 50%"}'), record()
    api = api_as(make_user(is_auditor=True))
    for keyword in ("überweisung", "WEISUNG", "付款", "%25", "0%25"):
        assert ids(api, f"keyword={keyword}") == [call.pk], keyword


def test_a_common_word_finds_the_same_rows_as_a_rare_one_would(make_user, api_as, monkeypatch):
    monkeypatch.setattr("apps.audit.search.keywords.FEW", 1)
    ada = make_user(is_operator=True)
    older, _, _, newer = record(ada), record(make_user()), record(ada, arguments="{}"), record(ada)
    assert ids(api_as(ada), "keyword=po-1001+supplier") == [newer.pk, older.pk]


def test_filters_narrow_the_list(make_user, api_as):
    old = record(created_at=datetime(2020, 1, 1, tzinfo=UTC), agent_id=2, tool_name="read", status="unknown")
    new = record(session_id="5b1c1a52-6a0c-4a57-8d0e-0f6c1c2b3a4d")
    api = api_as(make_user(is_auditor=True))
    assert ids(api) == [new.pk, old.pk]
    for query in ("agentId=2", "toolName=read", "status=unknown", "until=2021-01-01", "unsettled=true"):
        assert ids(api, query) == [old.pk], query
    for query in (f"traceId={new.trace_id}", f"sessionId={new.session_id}", "since=2021-01-01T00:00:00Z"):
        assert ids(api, query) == [new.pk], query


@pytest.mark.parametrize("query", ["agentId=x", f"agentId={10**30}", "keyword=%00", "since=0001-01-01", "status=x"])
def test_odd_filters_never_break_the_list(make_user, api_as, query):
    assert api_as(make_user(is_auditor=True)).get(f"/api/call-log?{query}").status_code in (200, 400)


def test_totals_are_exact_across_sealed_unsealed_and_unfinished_records(make_user, api_as, monkeypatch):
    monkeypatch.setattr(statistics, "COUNT_AHEAD", 2)
    for status in ("succeeded", "succeeded", "failed", "started"):
        record(status=status)
    seal_all()
    record(), record(agent_id=2)
    api = api_as(make_user(is_auditor=True))

    def total(query):
        page = api.get(f"/api/call-log?{query}").json()
        return page["total"], page["totalIsExact"]

    assert [total(query) for query in ("", "status=succeeded", "status=started", "agentId=1")] == [
        (6, True),
        (4, True),
        (1, True),
        (5, True),
    ]
    assert total("agentId=1&status=succeeded") == (2, False)
    assert total("agentId=1&status=succeeded&size=1&page=2") == (3, True)


def test_a_list_takes_three_queries_however_long(make_user, api_as, django_assert_num_queries):
    api = api_as(make_user(is_auditor=True))
    for _ in range(30):
        record()
    with django_assert_num_queries(2):  # Django does not see the third, which finds the key.
        assert len(ids(api, "size=200")) == 30


def test_tool_statistics_count_the_calls_that_reached_the_tool(db):
    record(duration_ms=10), record(status="denied", duration_ms=None)
    seal_all()
    last = record(status="failed", duration_ms=30)
    expected = {1: statistics.ToolStats(2, 1, 20, last.created_at), 2: statistics.ToolStats()}
    assert statistics.for_tools([1, 2]) == expected
    seal_all()
    assert statistics.for_tools([1, 2]) == expected


def test_an_operator_settles_an_unknown_call_once(make_user, api_as):
    caller = make_user()
    call, finished = record(caller, status="unknown"), record()
    body = {"outcome": "no_effect", "note": "The bank has no such payment."}
    for refused in (caller, make_user(is_auditor=True)):
        assert api_as(refused).post(f"/api/call-log/{call.pk}/settle", body).status_code == 403
    api = api_as(make_user("olga", is_operator=True))
    reply = api.post(f"/api/call-log/{call.pk}/settle", body).json()
    assert (reply["status"], bool(reply["settledAt"])) == ("unknown", True)
    assert api.post(f"/api/call-log/{call.pk}/settle", body).status_code == 409
    assert api.post(f"/api/call-log/{finished.pk}/settle", body).status_code == 409
    assert api.post(f"/api/call-log/{call.pk}/notes", {"text": "Paid by hand."}).status_code == 201
    notes = api_as(caller).get(f"/api/call-log/{call.pk}/notes").json()
    assert [(note["authorName"], note["outcome"], note["text"]) for note in notes] == [
        ("olga", "no_effect", body["note"]),
        ("olga", "", "Paid by hand."),
    ]
