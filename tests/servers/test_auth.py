"""Fixed credentials, client credentials, and keeping both out of what comes back."""

import pytest
from starlette.responses import Response

from apps.servers.errors import NotSent, OutcomeUnknown
from apps.servers.redaction import Redactor

both_transports = pytest.mark.parametrize("transport", ["http", "sse"])
EXTRA = {"X-Team": "buyers", "X-Region": "north"}


def wanting(headers):
    async def gate(request):
        if any(request.headers.get(name) != value for name, value in headers.items()):
            return Response(f"Bad credentials: {request.headers.get('authorization')}", 401)
        return None

    return gate


@both_transports
@pytest.mark.parametrize(
    ("auth_type", "config", "sent"),
    [
        (1, {"key": "X-API-Key", "value": "key-12345"}, {"X-API-Key": "key-12345"}),
        (1, {"key": "Authorization", "value": "bare-12345"}, {"Authorization": "bare-12345"}),
        (2, {"token": "token-12345"}, {"Authorization": "Bearer token-12345"}),
    ],
)
def test_fixed_credentials_travel_with_extra_headers(
    transport, auth_type, config, sent, start_tool_server, register, call
):
    upstream = start_tool_server(transport, gate=wanting(sent | EXTRA))
    server = register(upstream, auth_type=auth_type, auth_config=config, headers=EXTRA)
    assert call(server, "echo", {"text": "for buyers"})["content"][0]["text"] == "for buyers"


@both_transports
def test_a_refused_token_fails_the_auth_check_and_is_not_repeated(transport, start_tool_server, register, call):
    upstream = start_tool_server(transport, gate=wanting({"Authorization": "Bearer right"}))
    server = register(upstream, auth_type=2, auth_config={"token": "wrong-12345"})
    assert [check["ok"] for check in server.checks] == [True, False, False, False]
    assert server.error["code"] == "auth_failed"
    assert "Bad credentials: Bearer [redacted]" in server.error["message"]
    with pytest.raises(NotSent, match=r"Bearer \[redacted\]"):
        call(server, "echo")


def test_an_echoed_secret_is_redacted_everywhere(tool_server, register, call):
    server = register(tool_server, auth_type=2, auth_config={"token": "to/ken+12345"})
    assert call(server, "fail", {"message": "?t=to%2Fken%2B12345"})["content"][0]["text"] == "?t=[redacted]"
    with pytest.raises(OutcomeUnknown) as caught:
        call(server, "reject", {"message": "bad to/ken+12345"})
    assert caught.value.detail == "bad [redacted]"
    result = call(server, "whoami")
    assert result["structuredContent"]["headers"]["authorization"] == "Bearer [redacted]"
    assert "ken+12345" not in str(result)


def test_results_lose_credentials_but_keep_ordinary_settings():
    redactor = Redactor.of(
        [],
        {
            "NODE_ENV": "production",
            "ROOT": "/data/workspace/2026/reports",
            "GITHUB_TOKEN": "hunter-two",
            "DATABASE": "postgres://app:pa55word!@db/app",
            "ODD_NAME": "sk_4f9a8b7c6d5e4f3a2b1c0d",
            "Authorization": "Basic dXNlcjpwYXNz",
        },
    )
    harmless = "production in /data/workspace/2026/reports"
    assert redactor.data(harmless) == harmless
    assert redactor.data(["hunter-two pa55word! sk_4f9a8b7c6d5e4f3a2b1c0d dXNlcjpwYXNz"]) == [
        " ".join(["[redacted]"] * 4)
    ]
    assert redactor.text(harmless) == "[redacted] in [redacted]"


@both_transports
def test_client_credentials_fetch_one_token_and_replace_it_when_refused(
    transport, issuer, start_tool_server, register, call
):
    upstream = issuer.protect(start_tool_server(transport))
    config = {
        "clientId": "service",
        "clientSecret": "service-secret",
        "tokenUrl": f"{issuer.url}/token",
        "scope": "read",
    }
    server = register(upstream, auth_type=3, auth_config=config, headers=EXTRA)
    headers = call(server, "whoami")["structuredContent"]["headers"]
    assert (headers["authorization"], headers["x-team"]) == ("Bearer [redacted]", "buyers")
    assert issuer.grants == ["client_credentials"]

    issuer.access_tokens.clear()
    call(server, "pay", {"amount": 1})
    assert (len(issuer.grants), upstream.ledger) == (2, [{"amount": 1}])


def test_a_wrong_client_secret_fails_the_auth_check(issuer, tool_server, register):
    config = {"clientId": "service", "clientSecret": "not-the-secret", "tokenUrl": f"{issuer.url}/token"}
    server = register(issuer.protect(tool_server), auth_type=3, auth_config=config)
    assert server.error["code"] == "auth_failed"
    assert "invalid_client" in server.error["message"]
    assert "not-the-secret" not in str(server.checks)
    assert [check["ok"] for check in server.checks][1:] == [False, False, False]
