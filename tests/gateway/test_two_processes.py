"""Retries that reach different web processes, on the real web server."""

import secrets
import signal

from apps.launcher.address import Address, answers
from tests.gateway.client import RpcClient, tool_call
from tests.gateway.test_live import outside_agent
from tests.harness.waiting import wait_for
from tests.mcp_servers import ToolServer


def test_two_processes_pay_once_and_one_that_stops_finishes_what_its_clients_left(site):
    address, name = Address.free(), f"web-{secrets.token_hex(3)}"
    process = site.spawn(name, "web", "--port", address.port)
    with ToolServer() as bank:
        first, pay, agent = outside_agent(site, bank)
        site.create("policy", agentId=agent["id"], toolName="pay", effect="ALLOW")
        second = RpcClient(site.client_for(), f"{address.url}/mcp", first.token)
        wait_for(lambda: answers(f"{address.url}/readyz"), timeout=120, what="the second web process")

        def payment(amount, id=1):
            return tool_call(pay, {"amount": amount, "hold": True}, id)

        # A call that was delivered by one process is a new call to the other, however soon it comes.
        for rpc in (first, second) * 5:
            rpc.result(tool_call(pay, {"amount": 1}))
        assert len(bank.ledger) == 10

        session = {"Mcp-Session-Id": "one"}
        replies = [rpc.post_in_background(payment(2, id), session) for id, rpc in enumerate((first, second) * 8)]
        joined = "SELECT FROM audit_receipt JOIN audit_callrecord USING (call_id) WHERE agent_id = %s"
        wait_for(lambda: len(site.sql(f"{joined} AND status = 'started'", [agent["id"]])) == 16)

        rest = RpcClient(site.client_for(), f"{address.url}/api/agent/{agent['id']}/call", site.admin_key)
        over_rest = {"tool": pay, "arguments": {"amount": 4, "hold": True}}
        with second.post_on_socket(payment(3)), rest.post_on_socket(over_rest):
            bank.wait_for_call("pay", 13)
        process.send_signal(signal.SIGTERM)
        wait_for(lambda: not answers(f"{address.url}/readyz"))
        bank.release()
        process.wait(60)
        site.supervisor.stop(name)

        assert [reply.result().json()["result"]["structuredContent"] for reply in replies] == [{"paid": 2}] * 16
        assert first.result(payment(3))["structuredContent"] == {"paid": 3}
        assert site.api.post(f"/api/agent/{agent['id']}/call", json=over_rest).json()["status"] == "succeeded"
        assert sorted(entry["amount"] for entry in bank.ledger[10:]) == [2, 3, 4]
