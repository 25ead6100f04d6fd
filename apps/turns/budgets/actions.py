"""`actor` is None on the command line, where the database's own access is the right."""

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.turns.budgets.models import Budget, with_spent


def binds(budget: Budget, actor: User | None) -> bool:
    """Whether it is the actor's own, or their group's. Such a budget would be none if they could lift it."""
    return bool(actor and not actor.is_superuser and Budget.objects.covering(actor.pk, []).filter(pk=budget.pk))


@transaction.atomic
def save_budget(budget: Budget, *, actor: User | None) -> None:
    _refuse_own(budget, actor)
    stored = Budget.objects.filter(pk=budget.pk).first()
    budget.save()
    with_spent([budget])
    # A budget that has room again is worth another notice when that room runs out.
    if stored and (stored.account != budget.account or not budget.is_nearly_used()):
        budget.notices.all().delete()


@transaction.atomic
def delete_budget(budget: Budget, *, actor: User | None) -> None:
    _refuse_own(budget, actor)
    budget.delete()


def _refuse_own(budget: Budget, actor: User | None) -> None:
    if budget.pk and binds(budget, actor):
        raise PermissionDenied(_("You cannot change your own budget, or your group's. Ask another operator."))
