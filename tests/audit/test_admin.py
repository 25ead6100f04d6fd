import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.accounts.models import Group
from apps.agents.models import Agent
from apps.audit.models import CallRecord, Change
from apps.notifications.models import Webhook
from tests.audit.records import record, seal_all

LOG = "/admin/audit/callrecord/"
HISTORY = "/admin/audit/change/"


@pytest.fixture
def operator(client, make_user):
    user = make_user("olga", is_operator=True)
    client.force_login(user)
    return user


def listed(client, query):
    return list(client.get(LOG + query).context["cl"].result_list)


def test_an_operator_cannot_reach_payloads_by_page_search_or_filter(client, operator, make_user):
    call = record(make_user(), fingerprint="ab")
    assert "PO-1001" not in client.get(f"{LOG}{call.pk}/change/").text
    assert listed(client, "?q=PO-1001") == []
    for lookup in (
        "arguments__contains=PO",
        "result__regex=R-7",
        "user_message__contains=P",
        "objections=x",
        "fingerprint=ab",
    ):
        assert client.get(f"{LOG}?{lookup}").status_code == 400
    client.force_login(make_user(is_auditor=True))
    assert "PO-1001" in client.get(f"{LOG}{call.pk}/change/").text
    assert listed(client, "?q=PO-1001") == [call]


def test_the_page_shows_payloads_as_text_and_says_whether_the_seal_holds(client, operator):
    call = record(operator, arguments='{"a":"<script>x</script>\\ud800"}', tool_name="<b>t</b>")
    page = f"{LOG}{call.pk}/change/"
    assert "Not sealed yet" in client.get(page).text
    seal_all()
    shown = client.get(page).text
    assert "Intact" in shown
    assert "<script>x" not in shown
    assert "<b>t" not in shown
    CallRecord.objects.update(result="{}")
    assert "Does not match its seal" in client.get(page).text


def test_an_unknown_call_stands_out_until_it_is_settled(client, operator):
    call, _ = record(status="unknown"), record()
    assert "One call has an unknown outcome" in client.get(LOG).text
    assert listed(client, "?unsettled=1") == [call]
    page = client.post(f"{LOG}{call.pk}/annotate/", {"outcome": "no_effect", "text": "Asked the bank."}, follow=True)
    assert "Asked the bank." in page.text
    assert "unknown outcome" not in client.get(LOG).text
    second = client.post(f"{LOG}{call.pk}/annotate/", {"outcome": "no_effect", "text": "Me too."}, follow=True).text
    assert "only once" in second
    assert ">Me too.</textarea>" in second


def test_filters_and_links_from_other_pages_narrow_the_log(client, operator):
    call = record(operator, agent_id=7, tool_name="read", status="failed", server_id=3)
    record()
    for query in (
        "agent_id=7",
        "tool_name=read",
        "status=failed",
        "server_id=3",
        "caller=olga",
        "status__exact=failed",
    ):
        assert listed(client, f"?{query}") == [call], query
    assert listed(client, "?period=day&status=&agent_id=&caller=olga&tool_name=") == [call]
    for odd in ("agent_id=x", "status=%00", "q=%00", "p=99999999999999999999", "server_id=x", "trace_id=%00", "o=3"):
        assert client.get(f"{LOG}?{odd}").status_code < 500, odd


@pytest.mark.parametrize("page", [LOG, HISTORY])
def test_a_list_takes_no_more_queries_with_more_rows(client, operator, page):
    def queries():
        record(), Agent.objects.create(name="a", code=f"a{Agent.objects.count()}")
        with CaptureQueriesContext(connection) as captured:
            assert client.get(page).status_code == 200
        return len(captured)

    counts = [queries() for _ in range(4)]
    assert counts[1] == counts[-1] <= 8


def test_history_names_who_changed_what_even_after_they_are_deleted(client, make_user, api_as):
    leaver, auditor = make_user("leaver", is_superuser=True), make_user(is_auditor=True)
    group = Group.objects.create(name="Finance")
    api_as(leaver).patch(f"/api/group/{group.pk}", {"name": "Treasury"})
    leaver.delete()
    client.force_login(auditor)
    (change,) = client.get(f"{HISTORY}?q=leaver&action__exact=1").context["cl"].result_list
    for page in (f"{HISTORY}{change.pk}/change/", f"/admin/accounts/group/{group.pk}/history/"):
        shown = client.get(page).text
        assert "leaver" in shown
        assert '<del class="as-typed">Finance</del>' in shown
        assert '<ins class="as-typed">Treasury</ins>' in shown


def test_history_holds_no_secret_and_every_entry_opens(client, make_user, api_as):
    root = make_user(is_superuser=True)
    api = api_as(root)
    hook = api.post("/api/webhook", {"name": "w", "url": "http://127.0.0.1/T0PSECRET", "secret": "s3cret" * 4}).json()
    api.patch(f"/api/webhook/{hook['id']}", {"url": "http://127.0.0.1/0THERSECRET"})
    user = api.post("/api/user", {"username": "ada", "password": "a long phrase"}).json()
    api.patch(f"/api/user/{user['id']}", {"groupIds": [Group.objects.create(name="g").pk]})
    Webhook.objects.get().delete()
    stored = str(list(Change.objects.values()))
    assert not [secret for secret in ("T0PSECRET", "0THERSECRET", "s3cret", "pbkdf2", "md5$") if secret in stored]
    client.force_login(root)
    assert {client.get(f"{HISTORY}{change.pk}/change/").status_code for change in Change.objects.all()} == {200}


def test_an_operator_sees_the_history_of_agents_but_not_of_people(client, operator):
    Agent.objects.create(name="Payer", code="payer")
    assert [change.object_repr for change in client.get(HISTORY).context["cl"].result_list] == ["Payer"]
    assert client.get(f"{HISTORY}{Change.objects.get(object_repr='olga').pk}/change/").status_code == 302


def test_a_range_of_dates_includes_all_of_its_first_and_last_day(client, operator):
    client.cookies["interlock_time_zone"] = "Asia/Shanghai"
    times = ["02-28T23:59:59", "03-01T00:00:00", "03-02T23:59:59.9", "03-03T00:00:00"]
    calls = [record(created_at=f"2026-{time}+08:00") for time in times]
    page = client.get(f"{LOG}?created_at_from=2026-03-01&created_at_to=2026-03-02")
    assert list(page.context["cl"].result_list) == [calls[2], calls[1]]
