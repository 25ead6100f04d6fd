"""How pages name ranks, effects and quotas."""

from decimal import Decimal

from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from apps.core.admin import badge
from apps.policies import quota_ledger, quotas
from apps.policies.models import Policy
from apps.policies.quotas import figure
from apps.policies.rules import ALLOW, APPROVAL, DENY, Rank

RANKS = {
    Rank.GUARDRAIL: _("Guardrail"),
    Rank.AGENT_EXACT: _("Agent, exact"),
    Rank.AGENT_WILDCARD: _("Agent, pattern"),
    Rank.GLOBAL_EXACT: _("Global, exact"),
    Rank.GLOBAL_WILDCARD: _("Global, pattern"),
}
ALLOWANCES: dict[str, StrOrPromise] = {
    quotas.Per.ALL: _("%(maximum)s in %(window)s"),
    quotas.Per.USER: _("%(maximum)s in %(window)s for each user"),
    quotas.Per.AGENT: _("%(maximum)s in %(window)s for each agent"),
}
TONES = {ALLOW: "success", APPROVAL: "warning", DENY: "danger"}


def effect_badge(effect: str) -> SafeString:
    return badge(Policy.Effect(effect).label, TONES[effect])


def quota_badge(policy: Policy) -> SafeString:
    assert policy.quota is not None
    quota, left = quotas.Quota.of(policy.quota), quota_ledger.left(policy)
    values = {"maximum": figure(quota.maximum), "window": quota.window_text, "left": figure(left or Decimal(0))}
    text = ALLOWANCES[quota.per] if left is None else _("%(left)s left of %(maximum)s in %(window)s")
    return badge(text % values, "danger" if left == 0 else "neutral")
