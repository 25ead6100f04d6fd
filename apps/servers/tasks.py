"""Checks run on the worker's loop and are not waited for, so a server that hangs holds no thread and no shutdown."""

import logging
from collections.abc import Awaitable
from datetime import datetime

from celery import shared_task
from django.utils import timezone

from apps.core import loop
from apps.servers import actions, discovery
from apps.servers.models import McpServer, OAuthEntry

logger = logging.getLogger(__name__)


@shared_task
def test_server(server_id: int, user_id: int, requested_at: str) -> None:
    when = datetime.fromisoformat(requested_at)
    # A later request, or an edit, has replaced this one otherwise.
    if server := McpServer.objects.filter(pk=server_id, test_requested_at=when).first():
        loop.submit(_logged(discovery.test(server, user_id=user_id, requested_at=when), server_id))


@shared_task
def check_server(server_id: int) -> None:
    server = McpServer.objects.filter(pk=server_id, enabled=True).first()
    if server and not server.is_being_tested:
        loop.submit(_logged(discovery.check(server), server_id))


@shared_task
def check_due_servers() -> None:
    actions.queue_checks(due_only=True)
    OAuthEntry.objects.filter(expires_at__lte=timezone.now()).delete()


async def _logged(check: Awaitable[None], server_id: int) -> None:
    try:
        await check
    except Exception:
        logger.exception("The check of server %s broke off", server_id)
