from datetime import timedelta

from django.db import models
from django.utils import timezone

from apps.turns.models import Turn

# For so long after a turn's end, the same request fetches an answer that was not delivered, or retries a failure.
KEPT_FOR = timedelta(hours=1)


class ExchangeQuerySet(models.QuerySet["Exchange"]):
    def newest_first(self) -> "ExchangeQuerySet":
        return self.select_related("turn").defer("turn__briefing").order_by("-created_at")


class Exchange(models.Model):
    """The request that a turn answers, as digests. A client names no session, so these are how we know it again."""

    turn = models.OneToOneField(Turn, models.CASCADE, primary_key=True, related_name="+")
    # Of its Idempotency-Key, or else of all that it asks.
    request = models.CharField(max_length=64)
    # Of its messages.
    conversation = models.CharField(max_length=64)
    # Of its last message and the answer that the client was given.
    answer = models.CharField(max_length=64, blank=True)
    created_at = models.DateTimeField(auto_now_add=True)
    delivered_at = models.DateTimeField(null=True)

    objects = ExchangeQuerySet.as_manager()

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["request", "-created_at"], name="exchange_by_request"),
            models.Index(fields=["conversation", "-created_at"], name="exchange_by_conversation"),
            models.Index(fields=["answer"], name="exchange_by_answer", condition=~models.Q(answer="")),
        ]

    def __str__(self) -> str:
        return str(self.turn_id)

    @property
    def is_unsettled(self) -> bool:
        """Its client has had no good answer, so it may not know of effects that the turn had."""
        is_answered, now = self.delivered_at and self.turn.status == Turn.Status.SUCCEEDED, timezone.now()
        return not is_answered and now - (self.turn.finished_at or now) < KEPT_FOR
