from django.conf import settings
from django.db import models

from apps.servers.models.tool import Tool


class Sighting(models.Model):
    """How a tool was last listed to one user or, with no user, to Interlock's own checks. Lists may differ by user."""

    tool = models.ForeignKey(Tool, models.CASCADE, related_name="sightings", db_index=False)
    user = models.ForeignKey(settings.AUTH_USER_MODEL, models.CASCADE, null=True, related_name="+")
    definition_hash = models.CharField(max_length=64)
    # It stays so when another user's version is accepted later.
    reviewed = models.BooleanField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["tool", "user"], name="one_sighting_of_a_tool_per_user")]

    def __str__(self) -> str:
        return self.definition_hash
