import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from apps.launcher.address import answers
from tests.harness.site import Site
from tests.harness.waiting import wait_for

pytestmark = [pytest.mark.own_site, pytest.mark.skipif(sys.platform != "linux", reason="Only Linux shares out a port.")]


@pytest.fixture(scope="module")
def two_of_each():
    with Site(processes=["--web=2", "--workers=2"]) as site:
        yield site


def test_parallel_payments_through_two_processes_stop_exactly_at_a_quota(two_of_each):
    site = two_of_each
    agent = site.api.get("/api/policy?toolName=pay_supplier").json()["items"][0]["agentId"]
    quota = {"max": 5000, "window": "24h", "sum": "args.amount"}
    rule = site.create("policy", toolName="pay_supplier", effect="DENY", quota=quota)

    def pay(number):
        call = {"tool": "pay_supplier", "arguments": {"order_id": "PO-1001", "amount": 400 + number / 100}}
        # A new connection may reach either process.
        return site.api.post(f"/api/agent/{agent}/call", json=call, headers={"connection": "close"}).json()

    with ThreadPoolExecutor(20) as threads:
        calls = list(threads.map(pay, range(40)))
    assert sorted(call["status"] for call in calls) == ["denied"] * 28 + ["succeeded"] * 12
    paid = sum(call["arguments"]["amount"] for call in calls if call["status"] == "succeeded")
    assert site.api.get(f"/api/policy/{rule['id']}").json()["quotaLeft"] == pytest.approx(5000 - paid)


def test_web_processes_share_the_port_and_each_has_a_name_of_its_own(two_of_each):
    """Processes with one name could not tell that the other's calls were abandoned."""
    site = two_of_each

    def all_have_served():
        answers(f"{site.url}/readyz")
        names = site.sql("SELECT application_name FROM pg_stat_activity WHERE application_name ~ '-[0-9a-f]{16}$'")
        return {int(name.split("-")[1]) for (name,) in names} >= set(site.pids("web"))

    first, second = site.pids("web")
    assert len(site.pids("worker")) == 2
    wait_for(all_have_served)
    os.kill(first, signal.SIGKILL)
    wait_for(lambda: first not in site.pids("web") and len(site.pids("web")) == 2)
    wait_for(all_have_served)
    assert second in site.pids("web")
