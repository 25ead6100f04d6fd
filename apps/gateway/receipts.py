"""Lets an outside caller find a call by repeating it, until the call's answer has reached them.

A call that is held, or has effects, gets a receipt in the statement that writes its record. The receipt's name is the
primary key, so identical calls cannot both start. It is deleted once an answer has been sent.
"""

import asyncio
import logging
from contextlib import suppress
from datetime import datetime, timedelta
from uuid import UUID, uuid5

from django.db.models import Exists, OuterRef
from django.utils import timezone

from apps.audit.models import CallRecord, Receipt
from apps.core import loop
from apps.gateway import database, records
from apps.gateway.judging import Call

logger = logging.getLogger(__name__)

RESULT_KEPT = timedelta(minutes=10)
# For a rejection, which its caller may ask for hours later, and for the request ids of a session.
LONGEST_KEPT = timedelta(days=1)
# A request that has not sent a finished call's answer by then is taken to have failed.
TIME_TO_ANSWER = timedelta(seconds=5)
POLL_SECONDS = 0.02
# Deliveries are written together, which saves each call a statement of its own.
GATHER_SECONDS = 0.05
SESSION_REQUESTS = UUID("0b7a6c1e-52d4-4f0b-8d6e-93c1a7f4e2b8")

FIND_NAMED = """
SELECT call_id FROM audit_callrecord WHERE call_id = %(call_id)s
UNION ALL SELECT call_id FROM audit_receipt WHERE name = %(call_id)s::text"""

ADD_NAME = """
INSERT INTO audit_receipt (name, call_id) VALUES (%(name)s, %(call_id)s) ON CONFLICT DO NOTHING RETURNING name"""

# A call that was cancelled or ended unknown has no result to give.
TAKE = f"""
WITH found AS (
    SELECT receipt.name, receipt.call_id, {records.ABANDONED} AS abandoned,
        r.status IN ('cancelled', 'unknown')
            OR %(now)s - r.finished_at > CASE r.status WHEN 'rejected' THEN %(longest)s ELSE %(kept)s END AS spent,
        r.finished_at IS NULL OR taken_at IS NULL OR taken_at = %(now)s
            OR %(now)s - greatest(taken_at, r.finished_at) > %(time_to_answer)s AS free
    FROM audit_receipt receipt JOIN audit_callrecord r USING (call_id) WHERE name = %(name)s FOR UPDATE OF receipt
), dropped AS (
    DELETE FROM audit_receipt WHERE name = (SELECT name FROM found WHERE spent OR abandoned)
), taken AS (
    UPDATE audit_receipt SET taken_at = %(now)s
    WHERE name = (SELECT name FROM found WHERE free AND spent IS NOT TRUE AND NOT abandoned)
)
SELECT call_id, free, abandoned FROM found WHERE spent IS NOT TRUE"""

GIVE_BACK = "UPDATE audit_receipt SET taken_at = NULL WHERE name = %(name)s AND taken_at = %(taken_at)s RETURNING name"

DELETE = "DELETE FROM audit_receipt WHERE name = ANY(%(names)s) AND call_id = ANY(%(call_ids)s) RETURNING name"

_delivered: dict[UUID, str] = {}


class Claim:
    """One request's claim on the answer to a call."""

    def __init__(self, session_request: str | None = None) -> None:
        # The session and the request's id in it, if the client has a session.
        self.session_request = session_request
        self.call_id: UUID | None = None
        self.name = ""
        self.taken_at: datetime | None = None
        # Whether an identical call was started by a process that has gone.
        self.found_abandoned = False

    def id_for(self, call: Call) -> UUID:
        """The same for each repeat of a session's request, so that the record itself answers those."""
        return (
            uuid5(SESSION_REQUESTS, f"{self.session_request} {call.fingerprint}") if self.session_request else call.id
        )

    def hold(self, call: Call, call_id: UUID, taken_at: datetime | None) -> None:
        self.name, self.call_id, self.taken_at = records.receipt_name(call), call_id, taken_at

    async def earlier(self, call: Call, twin: UUID | None) -> UUID | None:
        """The id of the call that `call` repeats. A `twin` counts even if it has been answered since."""
        if self.session_request and (named := await database.fetch(FIND_NAMED, {"call_id": call.id})):
            self.hold(call, named["call_id"], None)
        elif not await self._take(call, twin):
            return None
        elif self.session_request:
            await database.fetch(ADD_NAME, {"name": str(call.id), "call_id": self.call_id})
        return self.call_id

    async def settle(self, answered: UUID | None, *, at_once: bool = False) -> None:
        """`answered` is the call whose final answer was sent to the caller, if any was."""
        if self.call_id is None:
            return
        if answered == self.call_id:
            _delivered[self.call_id] = self.name
            if at_once or len(_delivered) == 1:
                await asyncio.sleep(0 if at_once else GATHER_SECONDS)
                await _write_deliveries()
        elif self.taken_at:
            with suppress(database.Unavailable):
                await database.fetch(GIVE_BACK, {"name": self.name, "taken_at": self.taken_at})

    async def _take(self, call: Call, twin: UUID | None) -> bool:
        periods = {"kept": RESULT_KEPT, "longest": LONGEST_KEPT, "time_to_answer": TIME_TO_ANSWER}
        while True:
            now = timezone.now()
            found = await database.fetch(TAKE, {"name": records.receipt_name(call), "now": now, **periods})
            if found and found["abandoned"]:
                self.found_abandoned = True
                return False
            if earlier := twin or (found and found["free"] and found["call_id"]):
                self.hold(call, earlier, now)
                return True
            if found is None:
                return False
            # Another request is sending the answer. If it gets through, this call is a new one.
            await (asyncio.shield(loop.spawn(_write_deliveries())) if _delivered else asyncio.sleep(POLL_SECONDS))


async def _write_deliveries() -> None:
    if not _delivered:
        return
    names = list(_delivered.values())
    params = {"call_ids": list(_delivered), "names": names}
    _delivered.clear()
    try:
        await database.fetch(DELETE, params, patience=records.FINISH_PATIENCE_SECONDS)
    except database.Unavailable:
        logger.warning("%d answers could not be noted as delivered, and may be given again", len(names))


def forget_old() -> None:
    ended = CallRecord.objects.filter(call_id=OuterRef("call_id"), finished_at__lt=timezone.now() - LONGEST_KEPT)
    Receipt.objects.filter(Exists(ended)).delete()
