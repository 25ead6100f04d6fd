"""The turns that this process holds: their leases, their ends, and their handover when it stops."""

import asyncio
import logging
from contextlib import suppress
from functools import cache
from uuid import UUID

import psycopg
from django import db
from django.utils import translation

from apps.core import loop
from apps.core.batching import Batcher
from apps.core.errors import Overloaded
from apps.core.observability import logs, tracing
from apps.core.tasks import worker_stopping
from apps.core.wordings import reason_of
from apps.gateway.attempt import HANDOVER
from apps.gateway.context import FenceLost
from apps.gateway.database import Unavailable
from apps.providers.errors import ProviderError
from apps.turns import broadcast, turn_claims
from apps.turns.budgets.refusals import PriceUnknown
from apps.turns.engine import turn_spans
from apps.turns.engine.turn_loop import take_step
from apps.turns.engine.turn_run import Run, TurnFailed
from apps.turns.journal import Journal
from apps.turns.models import Message, Turn
from apps.turns.reasons import Why
from apps.turns.subagents.relay import relay
from apps.turns.turn_endings import finish

logger = logging.getLogger(__name__)

# Any error of the database, such as its ending a transaction in which we froze. The lease then lapses and the turn
# is claimed again, which is bounded if the error is no passing one.
DATABASE_AWAY = (db.Error, psycopg.Error, Unavailable)
TICK_SECONDS = 0.25
# After SIGTERM a model may finish its reply for this long. Tool calls are always awaited.
HANDOVER_GRACE_SECONDS = 4

_history = Message.objects.history()


class Worker:
    def __init__(self) -> None:
        self._running: dict[Run, asyncio.Task[str | None]] = {}
        loop.spawn(self._keep_leases())
        loop.spawn(self._hand_over_when_stopping())

    async def work_on(self, run: Run) -> str | None:
        """Returns the error that ended the turn, if one did."""
        error = None
        self._running[run] = task = asyncio.create_task(_drive(run))
        listener = asyncio.create_task(_cancel_when_stopped(run, task))
        try:
            await asyncio.wait([task])
            error = None if task.cancelled() else task.result()
            if error:
                await run.write(lambda journal: finish(journal, Turn.Status.FAILED, error=error))
            elif run.held:
                await run.write(_release)
        except FenceLost:
            pass
        except DATABASE_AWAY as trouble:
            logger.warning("Turn %s goes on when its lease lapses: %s", run.turn.pk, trouble)
        finally:
            del self._running[run]
            listener.cancel()
        if run.tab.charges:
            with suppress(*DATABASE_AWAY):
                await loop.in_thread(run.settle_tab)
        return error

    async def _keep_leases(self) -> None:
        while True:
            await asyncio.sleep(turn_claims.LEASES.renewal_seconds)
            if running := dict(self._running):
                with suppress(*DATABASE_AWAY):
                    kept = await loop.in_thread(turn_claims.renew, [run.lease for run in running])
                    for run, task in running.items():
                        if run.lease.token not in kept:
                            task.cancel(HANDOVER)
            await broadcast.stops().join()

    async def _hand_over_when_stopping(self) -> None:
        # Polled, because a signal handler sets the flag and may not touch the loop.
        while not worker_stopping.is_set():  # noqa: ASYNC110
            await asyncio.sleep(TICK_SECONDS)
        await asyncio.sleep(HANDOVER_GRACE_SECONDS)
        while True:
            for run, task in self._running.items():
                if not run.calling_tools:
                    task.cancel(HANDOVER)
            await asyncio.sleep(TICK_SECONDS)


@cache
def _worker() -> Worker:
    return Worker()


def claim(session_id: UUID, turn_id: UUID) -> Run | None:
    return _with_histories(turn_claims.claim(session_id, turn_id)).get(turn_id)


def _claim_together(turn_ids: list[UUID]) -> list[Run | None]:
    runs = _with_histories(turn_claims.claim_together(turn_ids))
    return [runs.pop(turn_id, None) for turn_id in turn_ids]


def _with_histories(claims: list[Journal]) -> dict[UUID, Run]:
    histories: dict[UUID, list[Message]] = {claim.turn.session_id: [] for claim in claims}
    for message in _history.filter(session__in=list(histories)):
        histories[message.session_id].append(message)
    return {claim.turn.pk: Run(claim, histories[claim.turn.session_id]) for claim in claims}


_claims = Batcher(loop.threaded(_claim_together), most=100, overtake_after=0.5, outage=db.Error, rest=0.02)


async def work_on(session_id: UUID, turn_id: UUID) -> None:
    worker = _worker()
    if run := await _claims.add(turn_id) or await loop.in_thread(claim, session_id, turn_id):
        with translation.override(run.turn.language), tracing.span("invoke_agent", run.traceparent) as span:
            run.traceparent = tracing.current.get()
            if span:
                turn_spans.describe_turn(span, run)
            error = await worker.work_on(run)
            if span:
                turn_spans.describe_end(span, run, error)
            if run.turn.is_subagents:
                await loop.in_thread(relay, turn_id)
            logs.activity("turn", {"turn_id": str(turn_id), "session_id": str(session_id), "status": str(run.status)})


async def _drive(run: Run) -> str | None:
    """Take steps while the turn is ours. Returns the error that ends it, if one does."""
    try:
        async with asyncio.timeout(run.agent.max_seconds - run.seconds_run) as limit:
            while run.held and not worker_stopping.is_set():
                await take_step(run)
    except (TurnFailed, ProviderError, Overloaded, PriceUnknown) as error:
        return reason_of(error)
    except (FenceLost, *DATABASE_AWAY):
        raise
    except Exception:
        if limit.expired():
            return Why.TURN_OUT_OF_TIME(count=run.agent.max_seconds)
        logger.exception("Turn %s failed", run.turn.pk)
        return Why.TURN_BROKE_OFF()
    return None


async def _cancel_when_stopped(run: Run, task: asyncio.Task[str | None]) -> None:
    async with broadcast.stops().subscribe(run.turn.pk) as inbox:
        await inbox.get()
    task.cancel()


def _release(journal: Journal) -> None:
    journal.change(lease_token=None)
    journal.wake()
