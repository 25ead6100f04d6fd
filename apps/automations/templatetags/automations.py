from django import template
from django.utils.translation import gettext as _

from apps.automations.models import RUN_STATUSES, Automation
from apps.core.badge import badge

register = template.Library()

TONES = {
    "running": "info",
    "waiting_approval": "warning",
    "succeeded": "success",
    "failed": "danger",
    "not_started": "danger",
}


@register.filter
def run_badge(status: str | None) -> str:
    return badge(dict(RUN_STATUSES)[status], TONES.get(status, "neutral")) if status else ""


@register.filter
def state_badge(automation: Automation) -> str:
    if automation.enabled:
        return badge(_("Enabled"), "success")
    return badge(_("Disabled"), "danger" if automation.off_reason else "neutral")
