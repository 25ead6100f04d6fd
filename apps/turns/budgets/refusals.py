"""The one check of budgets and daily tokens. It is made when a turn is sent, and before each request to a model."""

from datetime import datetime

from django.db.models import Exists, OuterRef
from django.utils import timezone

from apps.accounts.models import User
from apps.agents.models import Agent
from apps.core.errors import Conflict, Overloaded
from apps.core.wordings import Part, Reason
from apps.providers import prices
from apps.providers.models import ModelCard
from apps.turns.budgets import ledger
from apps.turns.budgets.models import Budget, Notice
from apps.turns.budgets.periods import Period
from apps.turns.budgets.reasons import Why
from apps.turns.models import Session

_CODES = {why.code for why in (Why.BUDGET_USED_UP, Why.BUDGET_NEEDS_PRICE, Why.DAILY_TOKENS_USED)}


class BudgetUsedUp(Overloaded):
    """A budget, or a daily limit of tokens, has nothing left until it renews."""

    says_when = True

    def __init__(self, sentence: Reason, renews_at: datetime) -> None:
        super().__init__(sentence, retry_after=int((renews_at - timezone.now()).total_seconds()) + 1)


class PriceUnknown(Conflict):
    """A budget applies, and nothing could be counted against it."""


def is_about_budget(error_parts: list[Part] | None) -> bool:
    """Whether the `errorParts` of a turn's result are one of these refusals."""
    return any(part.get("code") in _CODES for part in error_parts or ())


def check(session: Session, card: ModelCard | None, spending: ledger.RecentTotals) -> list[Budget]:
    """Raises unless the session may ask this model. Returns the budgets that its user has had no notice of."""
    budgets = _budgets_of(session)
    if budgets and (card is None or prices.is_free(card)):
        budgets = []
    capped = _with_daily_tokens(session)
    days = [ledger.Account(str(holder._meta.model_name), holder.pk, Period.DAY) for holder in capped]
    totals = iter(spending.of([budget.account for budget in budgets] + days))
    for budget in budgets:
        budget.spent = next(totals).cost
    # The one that lasts longest, so that whoever waits as they are told is not refused again.
    if used_up := max((each for each in budgets if each.is_used_up), key=lambda each: each.renews_at, default=None):
        raise BudgetUsedUp(used_up.standing, used_up.renews_at)
    for holder, total in zip(capped, totals, strict=True):
        if total.tokens >= (limit := holder.tokens_per_day or 0):
            raise BudgetUsedUp(Why.DAILY_TOKENS_USED(name=str(holder), limit=f"{limit:,}"), Period.DAY.renews_at())
    if budgets and card and not prices.is_known(card):
        raise PriceUnknown(Why.BUDGET_NEEDS_PRICE(budget=budgets[0].title, model=card.name))
    return [budget for budget in budgets if not getattr(budget, f"told_this_{budget.period}")]


def _budgets_of(session: Session) -> list[Budget]:
    notices = Notice.objects.filter(budget=OuterRef("pk"), user_id=session.user_id)
    told = {f"told_this_{period}": Exists(notices.filter(first_day=period.first_day())) for period in Period}
    covering = Budget.objects.covering(session.user_id, [session.agent_id, *session.agents_above])
    return list(covering.annotate(**told))


def _with_daily_tokens(session: Session) -> list[User | Agent]:
    above = Agent.objects.filter(pk__in=session.agents_above).only("name", "tokens_per_day")
    holders: list[User | Agent | None] = [session.user, session.agent, *above]
    return [holder for holder in holders if holder and holder.tokens_per_day is not None]
