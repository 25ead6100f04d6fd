"""No list of the admin drops a filter that it cannot use."""

import pytest
from django.contrib import admin
from django.urls import reverse

from apps.accounts.models import Group
from tests.agents.support import make_agent
from tests.audit.records import record

LOG = "/admin/audit/callrecord/"


@pytest.fixture(autouse=True)
def root(client, make_user):
    client.force_login(make_user(is_superuser=True))


def test_every_list_names_an_unknown_filter_and_refuses_a_bad_value(client):
    for model in admin.site._registry:
        address = reverse(f"admin:{model._meta.app_label}_{model._meta.model_name}_changelist")
        changelist = client.get(address).context["cl"]
        refused = client.get(f"{address}?colour=red")
        assert refused.status_code == 400, address
        assert "no filter “colour”" in refused.text, address
        for spec in changelist.filter_specs:
            name = spec.expected_parameters()[0]
            assert name in refused.context["explanation"], address
            word = "%00" if getattr(spec, "lookup_choices", None) == [] else "banana"
            assert f"is not a value for “{name}”" in client.get(f"{address}?{name}={word}").text, (address, name)


@pytest.mark.parametrize(
    "query",
    ["export.csv?keyId=2", "?server_id=x", "?status=failed&status=denied", "?p=x", "?o=name", "?agent_id=x", "?q=%00"],
)
def test_the_call_log_and_its_export_refuse(client, query):
    assert "This filter cannot be used" in client.get(LOG + query).text


def test_a_filter_with_too_few_choices_to_be_shown_still_applies(client):
    make_agent()
    assert not Group.objects.exists()
    assert not client.get("/admin/agents/agent/?groups__id__exact=7").context["cl"].result_list


def test_a_page_past_the_end_keeps_its_filter(client):
    for _ in range(51):
        record(key_id=2)
    record(key_id=3)
    assert client.get(f"{LOG}?key_id=2&p=9").context["cl"].result_count == 51


def test_a_date_is_read_in_the_viewers_language(client):
    page = client.get("/admin/turns/dailyusage/?day_from=2026/03/01", headers={"Accept-Language": "zh-hans"})
    assert "2026-03-01" in str(page.context["cl"].queryset.query)
