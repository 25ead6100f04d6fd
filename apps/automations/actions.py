"""What people do to automations."""

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.automations.models import Automation
from apps.core.errors import Conflict
from apps.core.wordings import stored_form
from apps.turns.locks import share_gates

# Workers write these, so a save takes them from the stored row.
STATE = ("webhook_digest", "next_run_at", "failures", "off_reason", "off_parts")


def check_right(automation: Automation, user: User | None) -> None:
    """`user` is None on the command line, where the database's own access is the right."""
    if user and not automation.may_be_changed_by(user):
        raise PermissionDenied(_("Only a superuser manages other people's automations."))


@transaction.atomic
def save_automation(automation: Automation, *, user: User | None) -> None:
    check_right(automation, user)
    stored = Automation.objects.select_for_update(no_key=True).filter(pk=automation.pk).first()
    for name in STATE if stored else ():
        setattr(automation, name, getattr(stored, name))
    if automation.enabled and stored and not stored.enabled:
        automation.failures, automation.off_reason, automation.off_parts = 0, "", []
    # Any other edit leaves a time that is already due to be fired.
    if stored is None or _timing(stored) != _timing(automation):
        automation.next_run_at = automation.time_after(timezone.now()) if automation.enabled else None
    if not automation.webhook:
        automation.webhook_digest = ""
    automation.save()


@transaction.atomic
def renew_address(automation: Automation, *, user: User) -> str:
    """The webhook's new address, which cannot be read again. The old one stops working."""
    check_right(automation, user)
    automation.refresh_from_db(from_queryset=Automation.objects.select_for_update(no_key=True))
    if not automation.webhook:
        raise Conflict(_("This automation is not started by a webhook. Switch that on first."))
    address = automation.generate_address()
    automation.save()
    return address


def skip_missed_times() -> None:
    """After a restore. They may have run since the backup was made."""
    for automation in Automation.objects.filter(next_run_at__lte=timezone.now()):
        automation.next_run_at = automation.time_after(timezone.now())
        automation.save(update_fields=["next_run_at"])


def lock(automation: Automation, *, skip_locked: bool = False) -> Automation:
    """Returns it as it is now, or raises DoesNotExist. Whoever starts or settles a run holds this."""
    # The gates come first, because the end of a user's access holds one while it switches their automations off.
    share_gates(automation.user_id)
    rows = Automation.objects.select_for_update(no_key=True, of=["self"], skip_locked=skip_locked)
    return rows.select_related("user", "agent").get(pk=automation.pk)


def switch_off(automation: Automation, reason: str) -> None:
    """For one that is locked."""
    automation.enabled, automation.next_run_at = False, None
    automation.off_reason, automation.off_parts = stored_form(reason)
    automation.save()


def _timing(automation: Automation) -> tuple[str, str, bool]:
    return automation.cron, automation.time_zone, automation.enabled
