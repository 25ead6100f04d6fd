"""Who changed which configuration, when, and from what to what."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from auditlog.registry import auditlog
from django.db import models
from django.db.models.signals import pre_save
from django.dispatch import receiver

from apps.core.fields import secret_fields

_actor: ContextVar[Any] = ContextVar("actor", default=None)


def track(model: type[models.Model], *, exclude: Iterable[str] = (), hide: Iterable[str] = ()) -> None:
    """Keep a history of `model`. Secrets and `hide` fields show that they changed, never to what."""
    auditlog.register(
        model,
        exclude_fields=["created_at", "updated_at", *exclude],
        mask_fields=[*secret_fields(model), *hide],
        m2m_fields={field.name for field in model._meta.many_to_many},
    )


@contextmanager
def acting_as(user: Any) -> Iterator[None]:
    """Unlike auditlog's own `set_actor`, this can nest: the middleware and a REST view both use it."""
    token = _actor.set(user)
    try:
        yield
    finally:
        _actor.reset(token)


def actor() -> Any:
    """The user whose request is being served. None in commands and workers."""
    return _actor.get()


@receiver(pre_save, sender="auditlog.LogEntry")
def name_the_actor(instance: Any, **kwargs: Any) -> None:
    if user := actor():
        instance.actor_id = user.pk
        # The link goes when that user is deleted; the name stays.
        instance.additional_data = {"actor": user.get_username()}


def mask(value: str) -> str:
    return "••••••"
