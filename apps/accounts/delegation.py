"""What a request may hand out. A key that ends, or has a limit, can obtain no credential that has more than itself."""

from datetime import datetime
from typing import Any

from django.conf import settings
from rest_framework.exceptions import PermissionDenied, ValidationError

from apps.accounts.models import Key, User

INSTEAD = "Do it in a browser, or with a key that neither ends nor has a limit."


class Grantor:
    """Whoever makes a request: a user, and the key that they came with, if any."""

    def __init__(self, request: Any) -> None:
        self.user: User = request.user
        self.key = request.auth if isinstance(request.auth, Key) else None
        self.limited = self.key is not None and self.key.calls_per_minute is not None
        self.bounded = self.limited or (self.key is not None and self.key.ends_at is not None)

    def check_password_change(self) -> None:
        """A password opens a browser session, which has no bounds. So does a link with which to choose one."""
        if self.bounded:
            raise PermissionDenied(f"A key that ends or has a limit cannot set a password or make a link. {INSTEAD}")

    def check_lasting_secret(self) -> None:
        """An automation's webhook address has no end and no limit of calls. It does lapse with its owner's keys."""
        if self.limited or (self.key and self.key.expires_at):
            raise PermissionDenied(f"A key that ends or has a limit cannot make a webhook's address. {INSTEAD}")

    def check_owner(self, owner: User) -> None:
        if owner != self.user and not self.user.is_superuser:
            raise PermissionDenied("Only a superuser manages other people's keys.")

    def check_new_key(self, owner: User, calls_per_minute: int | None) -> None:
        self.check_owner(owner)
        # Passing the limit on is not enough: each key is counted by itself, so ten would have ten times the calls.
        if self.limited:
            raise PermissionDenied(f"A key that has a limit of calls per minute cannot make keys. {INSTEAD}")
        most = settings.INTERLOCK_KEY_CALLS_PER_MINUTE
        if (calls_per_minute or 0) > most:
            if not self.user.is_superuser:
                raise PermissionDenied(f"Only a superuser gives a key more than {most:,} calls per minute.")
            if self.bounded:
                raise PermissionDenied(f"A key that ends cannot give more than {most:,} calls per minute. {INSTEAD}")

    def expiry_of_new_key(self, owner: User, wanted: datetime | None) -> datetime | None:
        # One person's keys lapse together, so only another person's could outlast a lapse.
        latest = (self.key.expires_at if owner == self.user else self.key.ends_at) if self.key else None
        if latest and wanted and wanted > latest:
            raise ValidationError({"expiresAt": ["A key cannot make one that outlives it."]})
        return wanted or latest

    def check_key_change(self, key: Key, fields: dict[str, Any]) -> None:
        changed = {name: new for name, new in fields.items() if name != "name" and getattr(key, name) != new}
        if changed and not self.user.is_superuser:
            raise PermissionDenied("Only a superuser changes a key's expiry or limit.")
        before = {
            "expires_at": key.expires_at,
            "calls_per_minute": key.calls_per_minute or settings.INTERLOCK_KEY_CALLS_PER_MINUTE,
        }
        if self.bounded and any(_is_looser(new, before[name]) for name, new in changed.items()):
            raise PermissionDenied(f"A key that ends or has a limit cannot extend a key or raise a limit. {INSTEAD}")


def _is_looser(new: Any, old: Any) -> bool:
    return new is None or (old is not None and new > old)
