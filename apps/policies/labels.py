"""How pages name ranks and effects."""

from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _

from apps.core.admin import badge
from apps.policies.models import Policy
from apps.policies.rules import ALLOW, APPROVAL, DENY, Rank

RANKS = {
    Rank.GUARDRAIL: _("Guardrail"),
    Rank.AGENT_EXACT: _("Agent, exact"),
    Rank.AGENT_WILDCARD: _("Agent, pattern"),
    Rank.GLOBAL_EXACT: _("Global, exact"),
    Rank.GLOBAL_WILDCARD: _("Global, pattern"),
}
TONES = {ALLOW: "success", APPROVAL: "warning", DENY: "danger"}


def effect_badge(effect: str) -> SafeString:
    return badge(Policy.Effect(effect).label, TONES[effect])
