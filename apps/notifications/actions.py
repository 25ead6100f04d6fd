"""Tells people by email and webhook. Deliveries are stored first, so a crash or an outage only delays them."""

import secrets
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from django.conf import settings
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core.jsontext import storable
from apps.core.tasks import send_after_commit
from apps.notifications import transports
from apps.notifications.models import Delivery, Webhook
from apps.notifications.tasks import deliver

MAX_TITLE = 200
MAX_TEXT = 2000


def operators() -> QuerySet[User]:
    return User.objects.filter(Q(is_operator=True) | Q(is_superuser=True), is_active=True)


def notify(users: Iterable[User], *, event: str, title: Any, text: Any, link: str) -> None:
    """Call it inside the transaction that makes the news true. It goes to outside services: quote no payload."""
    message = _message(event, title, text, link)
    readers = defaultdict(list)
    for user in users if settings.EMAIL_HOST else ():
        if user.email and user.is_active:
            readers[user.email].append(user.pk)
    webhook_ids = Webhook.objects.filter(enabled=True).values_list("pk", flat=True)
    deliveries = [Delivery(email=address, user_ids=ids, **message) for address, ids in sorted(readers.items())]
    deliveries += [Delivery(webhook_id=pk, **message) for pk in webhook_ids]
    for delivery in Delivery.objects.bulk_create(deliveries):
        send_after_commit(deliver, delivery.pk)


def withdraw(*, event: str, link: str) -> None:
    """The news is no longer true, so those whom it has not reached are not told. Give what `notify` was given."""
    unsent = Delivery.objects.filter(status=Delivery.Status.PENDING, event=event, link=_absolute(link))
    unsent.update(status=Delivery.Status.WITHDRAWN)


def save_webhook(webhook: Webhook) -> str | None:
    """Returns the signing secret if one had to be made, which cannot be read again."""
    made = None if webhook.secret else secrets.token_urlsafe(32)
    webhook.url, webhook.secret = webhook.url.strip(), made or webhook.secret
    webhook.save()
    return made


def send_test(*, webhook: Webhook | None = None, email: str = "") -> str | None:
    """Send a message now, and return what went wrong, if anything."""
    message = _message("test", _("Test from Interlock"), _("Requests for approval and alerts will arrive here."), "/")
    # Stored as failed, which no worker picks up, until it is known to have gone.
    delivery = Delivery.objects.create(webhook=webhook, email=email, status="failed", attempts=1, **message)
    try:
        transports.send(delivery)
    except transports.NotDelivered as error:
        delivery.error = str(error)
    else:
        delivery.status = Delivery.Status.SENT
    delivery.save()
    return delivery.error or None


def _message(event: str, title: Any, text: Any, link: str) -> dict[str, str]:
    return {
        "event": event,
        "title": " ".join(storable(str(title)).split())[:MAX_TITLE],
        "text": storable(str(text))[:MAX_TEXT],
        "link": _absolute(link),
    }


def _absolute(link: str) -> str:
    return settings.INTERLOCK_URL + link if link.startswith("/") else link
