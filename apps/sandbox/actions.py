"""Keeping, allowing and forgetting the hosts that a sandbox refused."""

from collections.abc import Callable
from typing import Any, TypeVar

from django.core.exceptions import PermissionDenied, ValidationError
from django.db import transaction
from django.db.models import QuerySet
from django.utils import timezone
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.core.errors import Conflict
from apps.sandbox.guests import Guest
from apps.sandbox.models import Sandboxed

MAX_REFUSED_HOSTS = 20

S = TypeVar("S", bound=Sandboxed)


@transaction.atomic
def note_refusal(guest: Guest, host: str, port: int) -> None:
    (model,) = (model for model in Sandboxed.__subclasses__() if model.guest_kind == guest.kind)
    rows = model._default_manager.filter(pk=guest.id)
    if row := rows.select_for_update(no_key=True).only("sandbox", "refusals").first():
        entry = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        others = [[each.host, each.at.isoformat()] for each in row.refused_hosts if each.host != entry]
        rows.update(refusals=[[entry, timezone.now().isoformat()], *others][:MAX_REFUSED_HOSTS])


@transaction.atomic
def allow_host(seen: S, host: str, *, user: User, save: Callable[[S], object]) -> None:
    """Add a refused host to the list as it is now. Doing so twice changes nothing."""
    _require_superuser(user)
    row = _stored(seen).select_for_update(no_key=True).first()
    if row and host in (row.confines.hosts or ()):
        return
    if not row or host not in [each.host for each in row.refused_hosts]:
        raise Conflict(_("Nothing was changed, because that host is not among the refused ones any more."))
    row.sandbox = row.sandbox | {"hosts": [*row.sandbox["hosts"], host]}
    try:
        row.clean_sandbox()
    except ValidationError as error:
        raise Conflict(error.messages[0]) from None
    save(row)


def forget_refusals(row: Sandboxed, *, user: User) -> None:
    _require_superuser(user)
    _stored(row).update(refusals=[])


def _stored(row: Sandboxed) -> QuerySet[Any]:
    return type(row)._default_manager.filter(pk=row.pk)


def _require_superuser(user: User) -> None:
    if not user.is_superuser:
        raise PermissionDenied(_("Only a superuser may change a sandbox."))
