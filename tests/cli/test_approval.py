import json

from typer.testing import CliRunner

from apps.cli.approval_text import description
from apps.cli.main import app
from tests.chatting import HOLD_REASON


def test_approvals_are_listed_shown_and_decided_several_at_once(site, member, clerk):
    def run(*arguments):
        env = {"INTERLOCK_URL": site.url, "INTERLOCK_KEY": member.key}
        return CliRunner().invoke(app, ["approval", *map(str, arguments)], env=env, catch_exceptions=False)

    def pay(amount):
        asked = {"tool": "pay_supplier", "arguments": {"order_id": "PO\u2060\U000e0041\x1b\x9b\n", "amount": amount}}
        return site.client_for(member.key).post(f"/api/agent/{clerk['id']}/call", json=asked).json()

    first, second, third = (pay(amount)["approvalId"] for amount in (2001, 2002, 2003))
    assert [line.split()[0] for line in run("list", "--limit", 2).stdout.splitlines()] == [str(third), str(second)]
    shown = run("show", first).stdout
    assert r'"order_id": "PO\u2060\udb40\udc41\u001b\u009b\n"' in shown
    assert HOLD_REASON in shown
    assert run("show", first, 10**9).stderr == f"{10**9}: There is no such approval.\n"

    assert run("reject", first, "--comment", "No.").stdout == f"{first}: rejected\n"
    assert json.loads(run("show", first, "--json").stdout)["comment"] == "No."
    signed = json.loads(run("show", second, "--json").stdout)
    signed["signOffs"][0] |= {"givenAt": signed["createdAt"], "deciderName": "ada", "comment": "Invoice\nchecked."}
    assert description(signed).endswith(r"approved by ada (Invoice\nchecked.)")
    assert "not part of a conversation" in run("approve", second, "--for", "conversation").stderr
    partly = run("approve", first, second, third, "--for", "1h")
    assert (partly.exit_code, partly.stdout) == (1, f"{second}: approved\n{third}: approved\n")
    assert partly.stderr == f"{first}: This approval is no longer pending.\n"
    assert pay(2004)["effect"] == "ALLOW"
