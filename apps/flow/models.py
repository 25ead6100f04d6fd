from django.db import models


class Mark(models.Model):
    """Something that a call adds to a trail. Rows are only added and removed, so calls never wait for each other."""

    class Kind(models.TextChoices):
        # Its tool has the label `name`.
        LABEL = "label"
        # Its tool is trusted whole.
        WHOLE = "whole"
        # The value stands in the trusted field `name` of its result.
        FIELD = "field"
        # A person approved it, with the value as a target or a link.
        APPROVED = "approved"
        # The model handed the value to a tool with effects, as neither a target nor a link.
        WRITTEN = "written"
        # Its result links to the value, a resource of the server whose id is `name`.
        LINK = "link"
        # It asked a sub-agent that saw only results which were trusted whole. A `tool` names one of their tools.
        RELAYED = "relayed"

    # In a turn the call's own id, and otherwise one that stands for the caller's key.
    owner = models.UUIDField()
    # Of the value, for the kinds that have one.
    digest = models.TextField(blank=True)
    kind = models.TextField(choices=Kind)
    # A wire name.
    tool = models.TextField()
    name = models.TextField(blank=True)
    marked_at = models.DateTimeField()
    expires_at = models.DateTimeField(null=True)

    class Meta:
        default_permissions = ()
        indexes = [
            models.Index(fields=["owner", "digest", "marked_at"], name="mark_of_owner"),
            models.Index(fields=["expires_at"], name="mark_expiring", condition=models.Q(expires_at__isnull=False)),
        ]

    def __str__(self) -> str:
        return f"{self.kind} of {self.tool}"
