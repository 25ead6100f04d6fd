"""Secrets that are typed into an endpoint or into arguments."""

import pytest
from django.core.exceptions import ValidationError
from django.db import connection
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.servers.inline_secrets import Address, fill, lift
from apps.servers.models import McpServer
from apps.servers.target import ServerTarget

URL = "/api/mcp-server"
RANDOM = "9f8e7d6c5b4a39281706f5e4"
ENDPOINT = f"https://tools.example.com/s/{RANDOM}/mcp?team=north&apiKey=s3cret-query"
SHOWN = "https://tools.example.com/s/[secret:value]/mcp?team=north&apiKey=[secret:apiKey]"


def cleaned(**fields):
    server = McpServer(name="Any", code="any", **fields)
    server.clean()
    return server


@pytest.mark.parametrize(
    ("typed", "shown"),
    [
        ("postgresql://app:p@ss:word@db/app", "postgresql://app:[secret:password]@db/app"),
        ("--access-token|a b&c|--port|80", "--access-token|[secret:access-token]|--port|80"),
        ("--password=a&b", "--password=[secret:password]"),
        ("--pass=x|--passphrase|y", "--pass=[secret:pass]|--passphrase|[secret:passphrase]"),
        ("--oauth2Bearer|abc|--db-pw|x", "--oauth2Bearer|[secret:oauth2Bearer]|--db-pw|[secret:db-pw]"),
        ("-e|GITHUB_TOKEN=abc|-e|MODE=fast", "-e|GITHUB_TOKEN=[secret:GITHUB_TOKEN]|-e|MODE=fast"),
        ("--header|Authorization: Bearer abc", "--header|Authorization: Bearer [secret:Authorization]"),
        ('--config|{"apiKey": "a\\"b", "n": "1"}', '--config|{"apiKey": "[secret:apiKey]", "n": "1"}'),
        ("-c|serve --token abc --quiet", "-c|serve --token [secret:token] --quiet"),
        ("Server=db;Password=abc;Port=1", "Server=db;Password=[secret:Password];Port=1"),
        (f"ghp_{RANDOM}|--id={RANDOM}", "[secret:value]|--id=[secret:value-2]"),
        (f"git+https://{RANDOM}@example.com/x", "git+https://[secret:value]@example.com/x"),
        ("ACxxx/SKxxx:SECRET", "[secret:value]"),
        ("root:PASSWORD@tcp(host:3306)/db", "root:[secret:password]@tcp(host:3306)/db"),
        ("scott/PASSWORD@host:1521/xe", "scott/[secret:password]@host:1521/xe"),
        ("jdbc:oracle:thin:scott/tiger@//db:1521/xe", "jdbc:oracle:thin:scott/[secret:password]@//db:1521/xe"),
        ("postgres://app:12/a#b?c d@db/app", "postgres://app:[secret:password]@db/app"),
        (
            "-e|AZURE_DEVOPS_PAT=word|-e|ODD=x7Kq2",
            "-e|AZURE_DEVOPS_PAT=[secret:AZURE_DEVOPS_PAT]|-e|ODD=[secret:value]",
        ),
        (r"--config|{\"token\":\"word\"}", "--config|[secret:value]"),
        (r'{"env": "{\"token\":\"word\"}", "pin": 1234}', '{"env": "[secret:value]", "pin": [secret:pin]}'),
        ('{"auth": {"a": "word"}, "b": ["-p", "x"]}', '{"auth": {"a": "[secret:auth]"}, "b": ["-p", "[secret:p]"]}'),
        ("${API_KEY:-SECRET}|--a=${B:=word}", "${API_KEY:-[secret:API_KEY]}|--a=${B:=[secret:value]}"),
        ("-p|swordfish|-pswordfish|-p|123456", "-p|[secret:p]|-p[secret:p-2]|-p|[secret:p-3]"),
        ("hunter2|Admin@123|abcd-efgh-ijkl-mnop", "[secret:value]|[secret:value-2]|[secret:value-3]"),
        ("--token|-abc123|-u|admin:1234", "--token|[secret:token]|-u|admin:[secret:password]"),
        ("--header|X-Team: north|Bearer word", "--header|X-Team: [secret:value]|[secret:value-2]"),
        ("/k3Jd9aZ/QmX7pLw2/vB8nR|wJalrXUtnFEMI/K7MDENG/bPxRfiCY", "[secret:value]|[secret:value-2]"),
        ("https://a.io/hunter2/token/word/mcp", "https://a.io/[secret:value]/token/[secret:token]/mcp"),
        (
            "https://a.io/?sig=a&v=1#access_token=b",
            "https://a.io/?sig=[secret:sig]&v=1#access_token=[secret:access_token]",
        ),
        ('Server=db;User Id=sa;Pwd="a;b=c";Port=1', "Server=db;User Id=sa;Pwd=[secret:Pwd];Port=1"),
        ("host=db password=a b dbname=app", "host=db password=[secret:password] dbname=app"),
        ("-H|X-Api-Key|word|--login|scott/tiger", "-H|X-Api-Key|[secret:X-Api-Key]|--login|scott/[secret:password]"),
        ("admin:P@ssw0rd|scott/P@ssw0rd|ACxxx/SKxxx:P@ss", "admin:[secret:value]|[secret:value-2]|[secret:value-3]"),
        ("root:P@ssw0rd@unix(/tmp/db.sock)/app", "root:[secret:value]"),
        ("scott/P@ssw0rd@db.example.com/xe", "scott/[secret:password]@db.example.com/xe"),
        ("jdbc:sqlserver://db:1433;password=P@ssw0rd", "jdbc:sqlserver://db:1433;password=[secret:password]"),
        ("jdbc:sqlserver://db;password=P@ssw0rd", "jdbc:sqlserver://db;password=[secret:password]"),
        ("mysql://db:3306/app?password=P@ssw0rd", "mysql://db:3306/app?password=[secret:password]"),
        ("https://app:12/word@es.example.com/app", "https://app:[secret:password]@es.example.com/app"),
        ("https://a.smith:12/word@es.example.com/app", "https://a.smith:12/[secret:value]/app"),
        ("--creds|word|--mysqlpw|word", "--creds|[secret:creds]|--mysqlpw|[secret:mysqlpw]"),
        ("my d0ggy has fleas", "[secret:value]"),
    ],
)
def test_a_secret_leaves_the_arguments_and_the_program_still_gets_it(typed, shown):
    server = cleaned(transport_type=3, command="npx", args=typed.split("|"))
    server.clean()
    assert server.args == shown.split("|")
    assert ServerTarget.of(server).args == tuple(typed.split("|"))


def test_a_secret_with_no_telling_name_can_be_declared():
    server = cleaned(transport_type=3, command="db", args=["-p", "[secret]hunter2", "-uapp:[secret]a]${b}", "-P", "80"])
    server.clean()
    assert server.args == ["-p", "[secret:password]", "-uapp:[secret:password-2]", "-P", "80"]
    target = ServerTarget.of(server)
    assert target.args == ("-p", "hunter2", "-uapp:a]${b}", "-P", "80")
    assert target.redact("usage: db -p hunter2") == "usage: db -p [redacted]"


@pytest.mark.parametrize("command", ["/opt/db --token abc", "TOKEN=abc db", "db postgres://app:abc@db/app"])
def test_a_command_line_with_a_secret_is_not_taken_for_a_program(command):
    with pytest.raises(ValidationError, match="program alone"):
        cleaned(transport_type=3, command=command)
    assert cleaned(transport_type=3, command="/opt/My Tools/db").command == "/opt/My Tools/db"


def test_ordinary_arguments_stay_as_they_are():
    args = [
        *("-y", "@scope/server-files@2026.8.31", "mcp-server-context7-tools", "ghcr.io/acme/mcp-auth:latest"),
        *(f"/nix/store/{RANDOM}/bin", "http://auth:8080/mcp", "--no-auth", "src", "--auth", "--max-tokens", "10", ""),
        *("--token", "${input:token}", "-e", "GITHUB_TOKEN", "--key-file=/etc/key.pem"),
        *(
            "/srv/Projekte/Übersicht",
            "/srv/笔记",
            "C:\\Program Files (x86)\\App",
            "/Users/me/My Documents",
            ".",
            "*.py",
        ),
        *("@upstash/context7-mcp@latest", "mcp-neo4j-cypher@0.2.1", "fastmcp[cli]==2.1.0", "build/index.js", "python3"),
        *("git+https://github.com/acme/tools.git@main", "postgresql://app@db:5432/app?sslmode=require"),
        *("-p", "8080:80", "-v", "/home/me:/data:ro", "type=bind,src=/srv,dst=/projects,ro", "node:22-alpine"),
        *("--timezone=America/New_York", "us-east-1", "1280x720", "30s", "repos,pull_requests", "localhost:8080"),
        *("-e", "AWS_S3_BUCKET", "-e", "LOG_LEVEL=debug", "${workspaceFolder}/src", '{"debug": true}', "-jar"),
        *("@21st-dev/magic@latest", "--user", "1000:1000", "-u", "https://example.com/api"),
        *("http://tools:8080/@acme/files/mcp", "http://tools:8080/mcp?owner=bob@example.com"),
        *("--project-key", "PLATFORM", "--header", "Authorization: Bearer ${TOKEN}", "sqlite:///data/app.db"),
    ]
    assert cleaned(transport_type=3, command="npx", args=list(args)).args == args


PIECES = [*"-=:/@ ;&?#,.\"'{}\\\n", "--token", "-p", "https://", "${", ":-", "[plain]", "word", "x7Kq2", "key", "80"]


@settings(deadline=None, database=None, derandomize=True, max_examples=300)
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12).map("".join), min_size=2, max_size=4))
def test_whatever_is_typed_is_sent_and_saving_again_changes_nothing(texts):
    shown, secrets = lift(Address.of(texts))
    assert fill(shown, secrets).texts == [text.replace("[plain]", "") for text in texts]
    assert lift(shown) == (shown, {})


def test_a_harmless_value_can_be_declared_and_the_rest_of_its_address_stays_hidden():
    typed = ["--tenant=[plain]x7Kq2", "[plain]a1b2:c3d4", "https://a.io/[plain]x7Kq2/mcp?key=abc"]
    server = cleaned(transport_type=3, command="npx", args=typed)
    assert server.args == [*typed[:2], "https://a.io/[plain]x7Kq2/mcp?key=[secret:key]"]
    assert ServerTarget.of(server).args == ("--tenant=x7Kq2", "a1b2:c3d4", "https://a.io/x7Kq2/mcp?key=abc")


def test_only_a_superuser_declares_a_value_harmless_and_an_operators_edit_keeps_that(make_user, api_as):
    operator, superuser = api_as(make_user(is_operator=True)), api_as(make_user(is_superuser=True))
    body = {"name": "Tools", "transportType": 2, "endpoint": "[plain]https://a.io/x7Kq2/mcp"}
    assert "Only a superuser" in operator.post(URL, body).data["endpoint"][0]
    path = f"{URL}/{superuser.post(URL, body).data['id']}"
    assert operator.patch(path, {"description": "Edited"}).data["endpoint"] == body["endpoint"]
    assert operator.patch(path, {"endpoint": body["endpoint"] + "?key=abc"}).status_code == 400


def test_an_operator_can_hide_the_end_of_an_endpoint_but_not_its_host(make_user, api_as):
    api, body = api_as(make_user(is_operator=True)), {"name": "Tools", "transportType": 2}
    assert "host" in api.post(URL, body | {"endpoint": "https://a.io[secret].example.com/mcp"}).data["endpoint"][0]
    created = api.post(URL, body | {"endpoint": "https://a.io/mcp?team=[secret]north"}).data
    assert created["endpoint"] == "https://a.io/mcp?team=[secret:password]"


def test_an_endpoint_that_its_markers_make_too_long_is_refused():
    with pytest.raises(ValidationError, match="longer than 2000"):
        cleaned(transport_type=2, endpoint="https://a.io/" + "x7Kq2/" * 300)


def test_secrets_in_an_endpoint_reach_no_reply_page_or_table(make_user, api_as, client):
    operator = make_user(is_operator=True)
    created = api_as(operator).post(URL, {"name": "Tools", "transportType": 2, "endpoint": ENDPOINT}).data
    assert created["endpoint"] == SHOWN
    client.force_login(operator)
    pages = [client.get(f"/admin/servers/mcpserver/{page}").text for page in ("", f"{created['id']}/change/")]
    assert all("[secret:apiKey]" in page for page in pages)
    with connection.cursor() as cursor:
        cursor.execute("SELECT s::text FROM servers_mcpserver s UNION SELECT changes::text FROM auditlog_logentry")
        everything = str([created, pages, cursor.fetchall()])
    assert RANDOM not in everything
    assert "s3cret" not in everything
    target = ServerTarget.of(McpServer.objects.get())
    assert (target.endpoint, target.redact("no such key: s3cret-query")) == (ENDPOINT, "no such key: [redacted]")
    assert "s3cret" not in repr(target)


def test_an_edit_keeps_them_and_cannot_send_them_elsewhere(make_user, api_as):
    api = api_as(make_user(is_operator=True))
    body = {"name": "Tools", "transportType": 2, "endpoint": ENDPOINT, "headers": {"X-Team": "north"}}
    path = f"{URL}/{api.post(URL, body).data['id']}"
    assert api.put(path, api.get(path).json() | {"description": "Edited"}).status_code == 200
    assert ServerTarget.of(McpServer.objects.get()).endpoint == ENDPOINT
    for endpoint in (SHOWN.replace("tools.", "other."), SHOWN.replace(":apiKey", ":unknown")):
        refused = api.patch(path, {"endpoint": endpoint, "headers": body["headers"]})
        assert (refused.status_code, list(refused.data)) == (400, ["endpoint"])
    # The hidden part of a path may name another tenant.
    other_tenant = ENDPOINT.replace(RANDOM, RANDOM[::-1])
    assert list(api.patch(path, {"endpoint": other_tenant}).data) == ["headers"]
    assert api.patch(path, {"endpoint": "https://tools.example.com/mcp", "headers": body["headers"]}).status_code == 200
    assert McpServer.objects.get().inline_secrets == {}
