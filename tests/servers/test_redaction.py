"""What leaves a server's results, and what must stay in them."""

import pytest

from apps.servers.models import McpServer
from apps.servers.target import ServerTarget

UUID = "72f988bf-86f1-41af-91ab-2d7cd011db47"
HEX = "9f8e7d6c5b4a39281706f5e4d3c2b1a0"


def redactor(*args, **env):
    server = McpServer(name="Any", code="any", transport_type=3, command="npx", args=list(args), env_vars=env)
    server.clean()
    return ServerTarget.of(server).redactor


def returned(redactor, text, **flags):
    return redactor.result({"content": [{"type": "text", "text": text}], **flags})["content"][0]["text"]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("JIRA_PROJECT_KEY", "PLATFORM"),
        ("CONFLUENCE_SPACE_KEY", "TEAM2024"),
        ("AZURE_TENANT_ID", UUID),
        ("ODD_NAME", UUID),
        ("NOTION_DATABASE_ID", HEX),
        ("TOKEN_URL", f"https://login.example.com/{UUID}/token"),
        ("NODE_ENV", "production"),
        ("ODD_NAME", "acme-billing-eu-west-2026"),
        ("SERVER", "db-x7k2m9qp4w8zt3vb.eu-west-1.example.com"),
        ("MODEL", "Qwen2-72B-Instruct-GPTQ-Int4"),
        ("GOOGLE_APPLICATION_CREDENTIALS", "/etc/keys/service.json"),
        ("BYPASS", "localhost"),
        ("AUTH_TOKEN_ISSUER", f"https://login.example.com/{UUID}"),
        ("GIT_REF", HEX),
        ("WALLET_ADDRESS", f"0x{HEX}"),
        ("PUBLIC_KEY", HEX),
        ("PATH", "/usr/bin:/opt/homebrew/opt/node@20/bin"),
        ("HOME_URL", "https://example.com:8443/users/bob@example.com"),
    ],
)
def test_a_value_that_is_no_credential_comes_through_results_and_failures(name, value):
    text = f"https://example.com/{value}/x has {value}-123"
    option = "--" + name.lower().replace("_", "-")
    for found in (redactor(**{name: value}), redactor(option, value), redactor("-e", f"{name}={value}")):
        assert returned(found, text) == text
        if not value.startswith("db-"):  # As a hidden argument, nothing says that it is no password.
            assert returned(found, text, isError=True) == text


@pytest.mark.parametrize(
    ("name", "value", "credential"),
    [
        ("GITHUB_TOKEN", "hunter-two", "hunter-two"),
        ("PGPASSWORD", "hunter2", "hunter2"),
        ("EXA_API_KEY", UUID, UUID),
        ("SERVICE_KEY", UUID, UUID),
        ("VAULT_SECRET_ID", UUID, UUID),
        ("API_KEY_PROD", UUID, UUID),
        ("ODD_NAME", HEX, HEX),
        ("AZURE_SUBSCRIPTION_KEY", HEX, HEX),
        ("COSMOS_PRIMARY_KEY", HEX, HEX),
        ("MODEL_KEY", UUID, UUID),
        ("PROJECT_KEY", HEX, HEX),
        ("SENTRY_DSN", f"https://{HEX}@sentry.example.com/1", HEX),
        ("AUTH_HEADER", f"Bearer {HEX}", HEX),
        ("ODD_NAME", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY", "wJalrXUtnFEMI/K7MDENG/bPxRfiCY"),
        ("ODD_NAME", f"ACxxx/SKxxx:{HEX}", HEX),
        ("ODD_NAME", "ACxxx/SKxxx:hunter2", "hunter2"),
        ("AUTHORIZATION", "Basic dXNlcjpwYXNz", "dXNlcjpwYXNz"),
        ("DATABASE", "postgres://app:pa55/w%40rd@db/app", "pa55/w@rd"),
        ("DSN", "root:pa55word@tcp(db:3306)/app", "pa55word"),
        ("CONNECTION", "Server=db;Password=pa55word;Port=1", "pa55word"),
        ("HEADERS", r"{\"Authorization\": \"Bearer pa55word\"}", "pa55word"),
    ],
)
def test_a_credential_leaves_results(name, value, credential):
    option = "--" + name.lower().replace("_", "-")
    for found in (redactor(**{name: value}), redactor(option, value), redactor("-e", f"{name}={value}")):
        assert returned(found, f"with {credential}.") == "with [redacted]."


def test_a_password_that_reads_as_a_word_stays_in_results_and_leaves_failures():
    found = redactor("scott/tiger@db:1521/xe", "-p", "billing", "postgresql://postgres:postgres@db/app")
    text = "postgres has a tiger in billing"
    assert returned(found, text) == text
    assert returned(found, text, isError=True) == found.failure(text) == "postgres has a [redacted] in [redacted]"


@pytest.mark.parametrize("text", ["scott/tiger@db:1521/xe", "ACxxx/SKxxx:SECRET", "Server=db;Pwd=tiger"])
def test_the_connection_string_around_such_a_password_leaves_results(text):
    for found in (redactor(text), redactor(CONNECTION=text)):
        assert returned(found, f"a tiger uses {text}") == "a tiger uses [redacted]"


def test_stderr_gives_away_nothing_that_is_stored_encrypted():
    found = redactor("--tenant", UUID, NODE_ENV="production")
    assert found.text(f"{UUID} in production") == "[redacted] in [redacted]"
