"""`actor` is None on the command line, where the database's own access is the right."""

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils import translation
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core.db.transactions import hold_lock
from apps.notifications.actions import notify, operators
from apps.notifications.models import Event
from apps.pauses.models import TARGETS, Pause
from apps.pauses.signals import paused

LIST = "/admin/pauses/pause/"


@transaction.atomic
def pause(wanted: Pause, *, actor: User | None) -> Pause:
    """Returns the pause that holds now: `wanted`, or an earlier one of the same thing."""
    wanted.full_clean()
    hold_lock("pauses")
    if earlier := Pause.objects.filter(**{target: getattr(wanted, target) for target in TARGETS}).first():
        return earlier
    wanted.paused_by = actor.username if actor else ""
    wanted.save()
    paused.send(Pause, pause=wanted)
    with translation.override(None):
        notify(operators(), event=Event.PAUSE_STARTED, title=wanted, text=f"{_by(actor)}: {wanted.reason}", link=LIST)
    return wanted


def may_resume(pause: Pause, user: User) -> bool:
    return user.has_perm("pauses.delete_pause") and (user.is_superuser or pause.user_id != user.pk)


@transaction.atomic
def resume(pause: Pause, *, actor: User | None) -> None:
    if actor and not may_resume(pause, actor):
        raise PermissionDenied(_("You cannot end your own pause. Ask another operator."))
    hold_lock("pauses")
    if Pause.objects.filter(pk=pause.pk).delete()[0]:
        with translation.override(None):
            title = f"Resumed: {getattr(pause, pause.scope) if pause.scope else 'everything'}"
            text = f"{_by(actor)}. The pause's reason was: {pause.reason}"
            notify(operators(), event=Event.PAUSE_ENDED, title=title, text=text, link=LIST)


def _by(actor: User | None) -> str:
    return f"By {actor}" if actor else "From the command line"
