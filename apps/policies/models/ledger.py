from django.db import models

from apps.policies import quotas


class Ledger(models.Model):
    """Says that a rule's charges are complete. See `quota_ledger`."""

    policy = models.OneToOneField("Policy", models.CASCADE, primary_key=True, related_name="+")
    basis = models.TextField()

    def __str__(self) -> str:
        return self.basis


class Charge(models.Model):
    """What one call added to one total. It has no foreign key, whose check could deadlock with a change of its rule."""

    policy_id = models.BigIntegerField()
    call_id = models.UUIDField()
    account = models.BigIntegerField()
    at = models.DateTimeField()
    amount = models.DecimalField(max_digits=40, decimal_places=quotas.DECIMALS)
    # The sum of the account's charges up to this one, refunded or not.
    running = models.DecimalField(max_digits=40, decimal_places=quotas.DECIMALS)
    refunded = models.BooleanField(db_default=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["call_id", "policy_id"], name="charged_once")]
        indexes = [
            models.Index(fields=["policy_id", "account", "at", "running"], name="charge_in_order"),
            models.Index(
                fields=["policy_id", "account", "at"], name="charge_refunded", condition=models.Q(refunded=True)
            ),
        ]

    def __str__(self) -> str:
        return f"{self.amount} by call {self.call_id}"
