from typing import Any

from django.db import transaction
from django.utils.translation import gettext as _

from apps.accounts.models import LAST_SUPERUSER, Key, User
from apps.core.errors import Conflict


@transaction.atomic
def issue_key(key: Key) -> str:
    """Save a new key and return its token, which cannot be read again."""
    token = key.generate()
    key.full_clean()
    key.save()
    return token


@transaction.atomic
def delete_user(user: User, *, actor: User) -> None:
    if user.is_last_superuser():
        raise Conflict(LAST_SUPERUSER)
    if user == actor:
        raise Conflict(_("You cannot delete your own account. Ask another superuser."))
    user.delete()


def end_overlooked_access(**kwargs: Any) -> None:
    """For those who were deactivated by an earlier version, or straight in the database."""
    for user in User.objects.filter(is_active=False, access_ended_at=None):
        # A start deletes no key. These work for nobody meanwhile, and reactivation revokes them.
        user.end_access(keep_keys=True)
