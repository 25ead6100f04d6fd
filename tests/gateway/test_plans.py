"""A statement keeps its plan, and one that was made for a small call log must still suit a large one."""

import re
from uuid import uuid4

from django.db import connection

from apps.core import loop
from apps.gateway import database, waiting_room

# The first column of each index that one of the statements should use.
LEADING = "id|call_id|name|status|digest"
# They hold only the waits that are open, so they do not grow with the log.
SMALL_INDEXES = "question_pending|subagent_at_work"


def test_no_statement_of_a_call_walks_a_whole_index(world, monkeypatch):
    sent, fetch_all = {}, database.fetch_all

    def note(sql, params, **options):
        sent[sql] = params
        return fetch_all(sql, params, **options)

    monkeypatch.setattr(database, "fetch_all", note)
    held = world.call()
    loop.run(waiting_room.until_ready(held.call_id, 0.01))
    world.approve(held)
    assert [world.call().status, world.call("look", call_id=uuid4()).status] == ["succeeded"] * 2
    connection.cursor().execute("ANALYZE audit_callrecord, audit_receipt, gateway_approval")

    async def explain(pooled):
        plans = []
        for sql, params in sent.items():
            async with pooled.transaction(force_rollback=True):
                await pooled.execute(f"/* explained */ {sql}", params)
                latest = """SELECT name, cardinality(parameter_types) AS count FROM pg_prepared_statements
                    WHERE statement LIKE '/* explained%' ORDER BY prepare_time DESC"""
                prepared = await (await pooled.execute(latest, prepare=False)).fetchone()
                values = f"({', '.join(['NULL'] * prepared['count'])})" if prepared["count"] else ""
                plan = await pooled.execute(f"EXPLAIN EXECUTE {prepared['name']}{values}", prepare=False)
                plans.append("\n".join(row["QUERY PLAN"] for row in await plan.fetchall()))
        return "\n".join(plans)

    plans = loop.run(database.run(explain))
    scans = re.findall(rf"Index (?:Only )?Scan (?:using|on) (?!{SMALL_INDEXES})(\w+).*\n(.*)", plans)
    walks = [scan for scan in scans if not re.search(rf"Index Cond: \(+({LEADING})\b", scan[1]) or "call_by" in scan[0]]
    assert (len(scans) > 10, walks, re.findall(r"Seq Scan.*", plans)) == (True, [], [])
