"""Single-use links with which a person chooses a password: an invitation, or a reset."""

from typing import Any

from django.conf import settings
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.urls import reverse
from django.utils import timezone
from django.utils.http import urlsafe_base64_encode
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core.errors import Conflict


class LinkTokens(PasswordResetTokenGenerator):
    """A token dies with a new password, a newer link or the end of the user's access."""

    def _make_hash_value(self, user: Any, timestamp: int) -> str:
        issued = user.link_issued_at and user.link_issued_at.timestamp()
        ended = f"|{user.access_ended_at.timestamp()}" if user.access_ended_at else ""
        return f"{user.pk}|{user.password}|{user.is_active}|{issued}|{timestamp}{ended}"


tokens = LinkTokens()


def issue_password_link(user: User) -> str:
    if not user.is_active:
        raise Conflict(_("This user is deactivated, and could not sign in."))
    user.link_issued_at = timezone.now()
    user.save(update_fields=["link_issued_at"])
    who = urlsafe_base64_encode(str(user.pk).encode())
    return settings.INTERLOCK_URL + reverse("set-password", args=[who, tokens.make_token(user)])
