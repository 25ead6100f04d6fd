import pytest

from apps.manifests.errors import Invalid
from apps.manifests.exporter import export
from apps.providers.models import ModelCard
from apps.servers.models import McpServer
from tests.manifests.test_applying import apply, changed, parsed

pytestmark = pytest.mark.django_db

FILE = """
version: 1
models:
  Local: {provider: openai-compatible, model: m, baseUrl: "http://${HOST}/v1"}
servers:
  ledger: {name: Ledger, transport: sse, endpoint: "http://${HOST}/sse?t=${TENANT}", enabled: false}
  sql:
    name: SQL
    description: Reads ${PROSE}.
    transport: stdio
    command: ${BIN}/sql
    args: ["${DB_PASSWORD}", "[secret]${WORD}", "$${HOME}", "${input:token}"]
    enabled: false
"""
SECRETS = {"DB_PASSWORD": "swordfish", "TENANT": "x7Kq2Zp9", "WORD": "marlin"}
STAGING = {"HOST": "127.0.0.1:1", "BIN": "/opt/tools"} | SECRETS


def test_one_file_serves_two_installations_and_shows_no_secret():
    outcome = apply(FILE, STAGING)
    assert ModelCard.objects.get().base_url == "http://127.0.0.1:1/v1"
    sql = McpServer.objects.get(code="sql")
    assert sql.address == ("", "/opt/tools/sql", ["swordfish", "marlin", "${HOME}", "${input:token}"])
    assert sql.description == "Reads ${PROSE}."
    assert not [secret for secret in SECRETS.values() if secret in repr(outcome) + export()]
    assert apply(FILE, STAGING).changes == apply(FILE, STAGING | {"DB_PASSWORD": ""}).changes == []
    assert changed(apply(FILE, STAGING | {"HOST": "127.0.0.1:2"})) == ["~ models.Local", "~ servers.ledger"]
    assert parsed(FILE + "webhooks: {chat: {url: '${HOOK}'}}").variables.keys() == {*STAGING, "HOOK"}


def test_an_export_of_what_looks_like_a_reference_applies_as_the_same_values():
    args = ["${HOME}", "$${HOME}", "$$${", "${input:token}", "${A}${B}"]
    McpServer.objects.create(
        name="Odd", code="odd", transport_type=3, command="odd", args=[f"[plain]{a}" for a in args]
    )
    exported = export()
    McpServer.objects.filter(code="odd").delete()
    apply(exported, {"HOME": "/root"})
    assert McpServer.objects.get(code="odd").address.args == args


@pytest.mark.parametrize(
    ("text", "variables", "complaint"),
    [
        (FILE, {"BIN": ""}, "servers.sql.command: Set the environment variable BIN, or write"),
        (FILE, {"DB_PASSWORD": ""}, "servers.sql.inlineSecrets.DB_PASSWORD: Set the environment variable DB_PASSWORD."),
        (FILE, {"BIN": "/\udcff"}, "servers.sql.command: The variable BIN holds a character"),
        (FILE.replace("/v1", "/${DB_PASSWORD}"), {}, "models.Local.baseUrl: This is stored readable"),
        (FILE.replace("${BIN}", "${BIN}" * 200), {"BIN": "x" * 100_000}, "the file: Its variables would fill in more"),
    ],
    ids=["unset", "unset secret", "not text", "secret in the open", "too much"],
)
def test_a_variable_that_cannot_be_used_is_named(text, variables, complaint):
    with pytest.raises(Invalid) as refused:
        apply(text, STAGING | variables)
    assert [str(problem)[: len(complaint)] for problem in refused.value.problems] == [complaint]
