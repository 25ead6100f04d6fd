from django.db import models

from apps.turns.models import Turn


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

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["request", "-created_at"], name="exchange_by_request"),
            models.Index(fields=["conversation", "-created_at"], name="exchange_by_conversation"),
            models.Index(fields=["answer"], name="exchange_by_answer", condition=~models.Q(answer="")),
        ]

    def __str__(self) -> str:
        return str(self.turn_id)
