"""The record, end to end on a running installation."""

import json
import uuid

from playwright.sync_api import expect

from tests.accessibility import assert_accessible
from tests.accounts.receivers import WebhookHandler, serving
from tests.harness.waiting import wait_for


def sample_agent(site):
    return site.api.get("/api/agent?code=sample").json()["items"][0]["id"]


def call(site, tool, **arguments):
    body = {"tool": tool, "arguments": arguments, "idempotencyKey": str(uuid.uuid4())}
    return site.api.post(f"/api/agent/{sample_agent(site)}/call", json=body).json()


def test_a_call_is_sealed_exported_and_verified_until_someone_changes_it(site, tmp_path):
    record = call(site, "math_add", a=2, b=3)
    wait_for(lambda: site.api.get(f"/api/call-log/{record['id']}").json()["sequence"])
    exported = site.api.get(f"/api/call-log/export?as=jsonl&traceId={record['traceId']}")
    assert exported.headers["Transfer-Encoding"] == "chunked"
    assert json.loads(exported.text)["arguments"] == {"a": 2, "b": 3}

    intact = site.run("audit", "verify")
    assert intact.returncode == 0, intact.stderr
    evidence = tmp_path / "evidence.jsonl"
    signed = site.run("audit", "export", evidence)
    assert (signed.returncode, evidence.stat().st_mode & 0o777) == (0, 0o600), signed.stderr
    site.sql("UPDATE audit_callrecord SET read_only = NOT read_only WHERE id = %s", [record["id"]])
    try:
        changed = site.run("audit", "verify", "--head", intact.stdout)
        unsigned = site.run("audit", "export", evidence)
    finally:
        site.sql("UPDATE audit_callrecord SET read_only = NOT read_only WHERE id = %s", [record["id"]])
    for refused in (changed, unsigned):
        assert (refused.returncode, refused.stdout) == (1, "")
        assert refused.stderr.startswith(f"Record {record['id']} ")

    key = site.api.get("/api/call-log/public-key").json()["publicKey"]
    nowhere = {name: str(tmp_path / "nowhere") for name in ("HOME", "INTERLOCK_HOME")}
    laptop = site.run("audit", "verify", "--file", evidence, "--public-key", key, env=nowhere)
    assert (laptop.stdout, list(tmp_path.iterdir())) == (signed.stdout, [evidence]), laptop.stderr


def test_a_worker_posts_a_request_for_approval_to_the_webhook(site):
    with serving(WebhookHandler, status=200) as receiver:
        webhook = site.create("webhook", name=f"receiver {receiver.port}", url=receiver.url)
        held = call(site, "pay_supplier", order_id="PO-1001", amount=4321.5)
        wait_for(lambda: [body for _, body in receiver.received if f"#{held['approvalId']}".encode() in body])
        site.api.delete(f"/api/webhook/{webhook['id']}")
        site.api.post(f"/api/approval/{held['approvalId']}/reject", json={"comment": "Only a test."})


def test_the_pasted_set_up_from_the_account_page_reaches_the_agents_tools(site, page, login):
    person = site.make_user(name := f"me-{uuid.uuid4().hex[:6]}", roles=["Operator"])
    page.goto(f"{site.url}/login")
    assert_accessible(page)
    login(page, site, name, person.password, then="/me")
    page.get_by_label("Name").fill("laptop")
    page.get_by_label("Opens").select_option(str(sample_agent(site)))
    page.get_by_role("button", name="Make a key").click()
    page.get_by_label("Cursor").check()
    (server,) = json.loads(page.locator("[data-client=Cursor]").inner_text())["mcpServers"].values()
    assert_accessible(page)

    params = {"name": "math_multiply", "arguments": {"a": 6, "b": 7}}
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    assert site.client_for().post(server["url"], headers=server["headers"], json=request).status_code == 200
    page.reload()
    expect(page.locator("#secret")).to_have_count(0)
    page.locator(".call summary", has_text="math_multiply").click()
    expect(page.locator(".call")).to_contain_text("42")

    page.once("dialog", lambda dialog: dialog.accept())
    page.locator(".keys li", has_text="laptop").get_by_role("button", name="Revoke").click()
    expect(page.get_by_text("is revoked")).to_be_visible()
    assert site.client_for().post(server["url"], headers=server["headers"], json=request).status_code == 401
