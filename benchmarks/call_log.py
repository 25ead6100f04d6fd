"""The call log at a million records against a thousand: lists, sealing, verification and export.

Run it with `python -m benchmarks.call_log [RECORDS]`. It starts two installations of its own.
"""

import random
import statistics
import sys
import time

import psutil

from apps.audit.statistics import UNSEALED
from benchmarks.parts.logged_calls import dumps, payloads
from benchmarks.parts.meters import cpu_seconds, report
from tests.harness.site import Site
from tests.harness.waiting import wait_for

SMALL = 1000
ROUNDS = 15
LISTS = [
    "/api/call-log",
    "/api/call-log?size=50",
    "/api/call-log?status=succeeded",
    "/api/call-log?agentId=3",
    "/api/call-log?toolName=tool_7",
    "/api/call-log?traceId=c4ca4238a0b923820dcc509a6f75849b",
    "/api/call-log?since=2000-01-01",
    "/api/call-log?agentId=3&status=succeeded",
    "/api/call-log?keyword=content",
    "/api/call-log?keyword=order_id",
    "/api/call-log/feed?after=500",
    "/admin/audit/callrecord/",
    "/admin/audit/callrecord/?status=succeeded",
    "/admin/audit/callrecord/?agent_id=3&period=month",
]
# New in each run.
RARE = {
    f"PO-{random.randrange(10**8):08}": "an order number",
    random.randbytes(5).hex(): "ten hex digits",
    random.choice(["Rotterdam", "penicillin", "marmalade", "Kowalski", "saxophone", "hurricane"]): "an English word",
    "".join(random.sample("赵钱孙李周吴郑王冯陈伟芳娜敏静强磊洋艳勇", 3)): "a Chinese name",
}
PROGRESS = f"""
    SELECT EXISTS (SELECT FROM audit_callrecord WHERE {UNSEALED}),
        (SELECT coalesce(max(sequence), 0) FROM audit_entry) - (SELECT coalesce(max(stop), 0) FROM audit_segment)
"""
FILL = """
    INSERT INTO audit_callrecord (
        call_id, created_at, finished_at, status, caller_id, caller_name, caller_groups, agent_id, agent_code, trace_id,
        server_id, server_code, tool_id, tool_name, tool_hash, read_only, effect, policy_text, approver_name, reason,
        arguments, result, fingerprint, duration_ms)
    SELECT gen_random_uuid(), now() - (%(records)s - n) * interval '1 second', now(),
        CASE WHEN mod(n, 19) = 0 THEN 'denied' ELSE 'succeeded' END, mod(n, 47), 'user' || mod(n, 47), '["Finance"]',
        mod(n, 11), 'agent' || mod(n, 11), md5(n::text), 1, 'erp', mod(n, 50), 'tool_' || mod(n, 50),
        md5('a') || md5('b'), false, 'ALLOW', '', '', '', arguments, result, md5(n::text) || md5('c'), mod(n, 90)
    FROM payloads
"""


def fill(connection, records: int) -> None:
    """Each rare word goes into one record."""
    planted = dict(zip(random.sample(range(1, records + 1), len(RARE)), RARE, strict=True))
    connection.execute("CREATE TEMPORARY TABLE payloads (n int, arguments text, result text)")
    with connection.cursor().copy("COPY payloads FROM STDIN") as copy:
        for n, (arguments, result) in zip(range(1, records + 1), payloads(), strict=False):
            copy.write_row((n, dumps({"about": planted[n]}) if n in planted else arguments, result))
    connection.execute(FILL, {"records": records})
    connection.execute("DROP TABLE payloads")


def fill_and_seal(site: Site, records: int) -> float:
    """Returns the CPU seconds that the workers and PostgreSQL spent on sealing and indexing."""
    pids = [pid for role in ("worker", "tasks", "postgres") for pid in site.pids(role)]
    with site.connect() as connection:
        fill(connection, records)
        before = cpu_seconds(pids)

        def is_done() -> bool:
            time.sleep(1)
            is_sealing, not_indexed = connection.execute(PROGRESS).fetchone()
            return not is_sealing and not_indexed < SMALL

        wait_for(is_done, timeout=3600, what="the sealer")
        spent = cpu_seconds(pids) - before
        # A log that grew over weeks has been vacuumed along the way.
        connection.execute("VACUUM ANALYZE")
    return spent


def signed_in(site: Site):
    client = site.client_for(site.admin_key)
    client.get("/login")
    form = {"username": "admin", "password": site.admin_password, "csrfmiddlewaretoken": client.cookies["csrftoken"]}
    assert client.post("/login", data=form).status_code == 302
    return client


def milliseconds(client, address: str) -> float:
    start = time.perf_counter()
    client.get(address).raise_for_status()
    return (time.perf_counter() - start) * 1000


def medians(clients, address: str):
    rounds = [[milliseconds(client, address) for client in clients] for _ in range(ROUNDS)]
    return map(statistics.median, zip(*rounds, strict=True))


def compare_lists(small: Site, large: Site) -> None:
    clients = signed_in(small), signed_in(large)
    print("| list | small, ms | large, ms | ratio |\n|---|---|---|---|")
    for address in LISTS:
        few, many = medians(clients, address)
        print(f"| `{address}` | {few:.1f} | {many:.1f} | {many / few:.2f} |", flush=True)
    for word, kind in RARE.items():
        address = f"/api/call-log?keyword={word}"
        for client in clients:
            assert [item["arguments"] for item in client.get(address).json()["items"]] == [{"about": word}]
        few, many = medians(clients, address)
        report(f"a rare keyword: {kind}", f"{many / few:.2f}× ({many:.0f} ms)", "≤ 3×", many <= 3 * few)


def measure_export(site: Site, records: int) -> None:
    web = psutil.Process(site.pids("web")[0])
    before = peak = web.memory_info().rss
    lines, start = 0, time.perf_counter()
    with site.api.stream("GET", "/api/call-log/export?as=jsonl&agentId=3") as response:
        for chunk in response.iter_bytes():
            lines += chunk.count(b"\n")
            peak = max(peak, web.memory_info().rss)
    assert lines == len(range(3, records + 1, 11))
    print(f"Export: {lines:,} records in {time.perf_counter() - start:.1f} s; memory grew {(peak - before) >> 20} MiB")


def main(records: int) -> None:
    with Site() as large:
        spent = fill_and_seal(large, records)
        print(f"Sealing and indexing: {spent / records * 1e6:.0f} µs of CPU a record, PostgreSQL included", flush=True)
        with Site() as small:
            fill_and_seal(small, SMALL)
            compare_lists(small, large)
        assert large.api.get("/api/call-log").json()["total"] == records
        print(f"A word too short for the index: {milliseconds(large.api, '/api/call-log?keyword=qzx') / 1000:.1f} s")
        measure_export(large, records)
        start = time.perf_counter()
        verified = large.run("audit", "verify", timeout=3600)
        assert int(verified.stdout.partition(":")[0] or 0) >= records, verified.stderr
        print(f"Verifying: {time.perf_counter() - start:.0f} s")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
