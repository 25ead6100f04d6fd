"""The server form, when it comes back with an error or was opened before someone else's change."""

import pytest

from apps.servers.models import McpServer
from tests.served import served

LIST = "/admin/servers/mcpserver/"
ENDPOINT = "https://search.example.com/mcp"


@pytest.fixture
def admin(client, make_user):
    client.force_login(make_user(is_superuser=True))
    return client


def page_of(**fields):
    server = McpServer(name="Search", **fields)
    server.full_clean()
    server.save()
    return f"{LIST}{server.pk}/change/"


def test_an_error_loses_no_typed_secret_and_calls_none_saved(admin):
    old = {"auth_config": {"token": "s3cret-old"}, "headers": {"X-Kept": "s3cret-kept", "X-Gone": "s3cret-gone"}}
    url = page_of(transport_type=2, endpoint=ENDPOINT, auth_type=2, **old)
    rows = {"headers_name": ["X-Kept", "X Bad"], "headers_value": ["", "s3cret-row"], "headers_removed": "X-Gone"}
    refused = admin.post(url, served(admin.get(url)) | rows | {"token": "s3cret-new"})
    assert "s3cret" not in refused.text
    assert (refused.text.count("What you typed is kept"), refused.text.count("Saved. Leave empty")) == (2, 1)

    assert admin.post(url, served(refused) | {"headers_name": ["X-Kept", "X-Good"]}).status_code == 302
    server = McpServer.objects.get()
    assert server.auth_config == {"token": "s3cret-new"}
    assert server.headers == {"X-Kept": "s3cret-kept", "X-Good": "s3cret-row"}


def test_a_stale_save_is_refused_and_the_next_keeps_both_changes(admin):
    url = page_of(transport_type=3, command="npx", args=["db-mcp", "scott/s3cret-old@db:1521/xe"])
    mine, theirs = served(admin.get(url)), served(admin.get(url))
    assert admin.post(url, theirs | {"args": "db-mcp\nscott/s3cret-new@db:1521/xe\n--read-only"}).status_code == 302

    refused = admin.post(url, mine | {"env_vars_name": "KEY", "env_vars_value": "s3cret-row"})
    assert ("Nothing was saved" in refused.text, "s3cret" in refused.text) == (True, False)
    assert admin.post(url, served(refused)).status_code == 302
    server = McpServer.objects.get()
    assert server.address.args == ["db-mcp", "scott/s3cret-new@db:1521/xe", "--read-only"]
    assert server.env_vars == {"KEY": "s3cret-row"}


def test_an_operator_is_told_that_only_a_superuser_marks_a_value_plain(client, make_user):
    client.force_login(make_user(is_operator=True))
    url = page_of(transport_type=2, endpoint=ENDPOINT)
    refused = client.post(url, served(client.get(url)) | {"endpoint": f"{ENDPOINT}?tenant=[plain]x7Kq2"})
    assert "Only a superuser may mark" in refused.text


def test_a_new_server_is_isolated_by_user_and_a_stored_one_keeps_its_choice(admin, make_user, api_as):
    api = api_as(make_user(is_operator=True))
    url = page_of(transport_type=2, endpoint=ENDPOINT, isolation="shared")
    admin.post(url, served(admin.get(url)) | {"description": "Edited"})
    body = {"name": "REST", "transportType": 2, "endpoint": ENDPOINT}
    assert api.put(f"/api/mcp-server/{McpServer.objects.get(description='Edited').pk}", body).status_code == 200
    admin.post(f"{LIST}add/", served(admin.get(f"{LIST}add/")) | {"name": "Form", "endpoint": ENDPOINT})
    api.post("/api/mcp-server", body)
    assert [server.isolation for server in McpServer.objects.order_by("pk")] == ["shared", "user", "user"]
