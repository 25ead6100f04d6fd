from datetime import timedelta

import pytest
from django.utils import timezone

from apps.accounts.models import Group
from apps.audit import actions
from apps.audit.models import CallRecord, Entry
from apps.audit.verification import verify
from tests.audit.records import record, seal_everything

pytestmark = pytest.mark.django_db


class Follower:
    def __init__(self, client, size=2):
        self.client, self.size, self.after = client, size, 0

    def news(self):
        items = []
        while True:
            page = self.client.get(f"/api/call-log/feed?after={self.after}&size={self.size}").json()
            assert len(page["items"]) <= self.size
            items, self.after = items + page["items"], page["next"]
            if page["next"] >= page["last"]:
                return items


def kinds(items):
    return [item["change"]["objectType"] if item["type"] == "change" else item["type"] for item in items]


def test_a_follower_gets_each_entry_once_however_late_its_call_ends_or_is_settled(make_user, api_as):
    admin = make_user(is_superuser=True)
    siem = Follower(api_as(admin))
    held, unknown = record(status="pending_approval"), record(status="unknown")
    seal_everything()
    first = siem.news()
    assert (kinds(first), first[-1]["id"], siem.news()) == (["user", "key", "call"], unknown.pk, [])

    CallRecord.objects.filter(pk=held.pk).update(status="succeeded")
    seal_everything()
    actions.settle(unknown, user=admin, outcome="no_effect", note="Not in the ledger.")
    call, settlement = siem.news()
    assert call.items() >= siem.client.get(f"/api/call-log/{held.pk}").json().items()
    said = [settlement[name] for name in ("type", "callLogId", "authorName", "outcome", "text")]
    assert said == ["settlement", unknown.pk, admin.username, "no_effect", "Not in the ledger."]
    assert [item["sequence"] for item in (*first, call, settlement)] == [1, 2, 3, 4, 5]
    assert f"{settlement['sequence']}:{settlement['hash']}" == str(verify())


def test_each_reader_gets_what_the_call_log_and_the_history_show_them(make_user, api_as):
    member, operator, auditor = make_user(), make_user(is_operator=True), make_user(is_auditor=True)
    followers = [Follower(api_as(user)) for user in (member, operator, auditor)]
    Group.objects.create(name="Finance")
    old = record(created_at=timezone.now() - timedelta(days=9))
    own = record(member, result=f'"{"x" * 20_000}"', user_message="Pay it")
    seal_everything()
    for call in (old, own):
        actions.add_note(call, user=operator, text="Seen.")
    actions.drop_payloads(timezone.now() - timedelta(days=1))

    members, operators, auditors = (follower.news() for follower in followers)
    assert (kinds(members), members[0]["id"], members[1]["callLogId"]) == (["call", "note"], own.pk, own.pk)
    assert (members[0]["payloads"], list(members[0]["cut"]), members[0]["userMessage"]) == ("cut", ["result"], "Pay it")
    assert kinds(operators) == ["group", "call", "call", "note", "note", "retention"]
    assert not any(text in str(operators) for text in ("PO-1001", "xxx", "Pay it"))
    assert len(auditors) == Entry.objects.count() == followers[0].after


def test_a_cursor_past_the_end_stays_where_it_is_and_a_bad_one_is_named(make_user, api_as):
    client = api_as(make_user(is_auditor=True))
    assert client.get("/api/call-log/feed?after=").json() == {"items": [], "next": 0, "last": 0}
    assert client.get("/api/call-log/feed?after=7").json() == {"items": [], "next": 7, "last": 0}
    for query in ("after=-1", "after=x", f"after={2**63}", "size=201", "status=denied"):
        reply = client.get(f"/api/call-log/feed?{query}")
        assert (reply.status_code, list(reply.json())) == (400, [query.partition("=")[0]])


def test_a_page_takes_the_same_queries_whatever_it_holds(make_user, api_as, django_assert_max_num_queries):
    client = api_as(make_user(is_auditor=True))
    for number in range(15):
        record(), Group.objects.create(name=f"Team {number}")
    seal_everything()
    client.get("/api/call-log/feed")
    with django_assert_max_num_queries(5):
        assert len(client.get("/api/call-log/feed").json()["items"]) == 32
