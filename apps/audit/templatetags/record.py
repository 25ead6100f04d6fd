from typing import Any

from django import template
from django.db.models import Model
from django.utils.translation import gettext as _

from apps.audit import changes
from apps.audit.models import Change
from apps.core.db.excerpts import cuts_of, fill_in, short_only

register = template.Library()
register.filter(cuts_of)

LATEST_CHANGES = 30


@register.filter
def action_look(change: Change) -> tuple[str, str]:
    """The text and tone of its badge."""
    actions = Change.Action
    looks = {actions.CREATE: (_("Created"), "success"), actions.DELETE: (_("Deleted"), "danger")}
    return looks.get(change.action, (_("Changed"), "info"))


@register.filter
def differences(change: Change) -> list[changes.Difference]:
    return changes.differences(change)


@register.simple_tag
def latest_changes(instance: Model) -> Any:
    latest = short_only(Change.objects.get_for_object(instance), ["changes"]).order_by("-pk")[:LATEST_CHANGES]
    fill_in(latest, ["changes"])
    return latest
