"""Turns run on the worker's loop and are not waited for, so no other job ever queues behind them."""

from typing import Any
from uuid import UUID

from celery import shared_task, signals

from apps.core import loop
from apps.providers import sdks
from apps.providers.models import ModelCard
from apps.turns import retention
from apps.turns.engine.dispatcher import Dispatcher
from apps.turns.wake_ups import Due

_dispatcher: Dispatcher | None = None


@signals.worker_ready.connect
def start_taking_turns(sender: Any, **kwargs: Any) -> None:
    global _dispatcher
    if sender.app.conf.task_default_queue in sender.app.amqp.queues.consume_from:
        _dispatcher = Dispatcher(room=sender.controller.concurrency)
        loop.submit(_dispatcher.keep_looking())
        loop.submit(loop.in_thread(_load_sdks))


@signals.worker_shutdown.connect
def wait_for_the_handover(**kwargs: Any) -> None:
    if _dispatcher:
        loop.submit(_dispatcher.drain()).result()


@shared_task
def offer_turns(turns: list[tuple[str, str, int]]) -> None:
    if _dispatcher:
        dues = [Due(UUID(session_id), UUID(turn_id), user_id) for session_id, turn_id, user_id in turns]
        loop.call_soon(_dispatcher.offer_all, dues)


@shared_task
def remove_stale_copies() -> None:
    retention.remove_stale_copies()


def _load_sdks() -> None:
    """Or the first turn would wait a second or two for the import."""
    for provider in set(ModelCard.objects.values_list("provider", flat=True)):
        sdks.load(provider)
