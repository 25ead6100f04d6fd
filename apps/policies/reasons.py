from django.utils.translation import gettext_noop

from apps.core.wordings import Wordings


class Why(Wordings):
    """Why the rules decided as they did."""

    DEFAULT_ALLOWS = gettext_noop("No rule applies, and the tool is read-only.")
    DEFAULT_HANDS_ON = gettext_noop("No rule applies, and each call that the sub-agent makes is judged by itself.")
    DEFAULT_ASKS = gettext_noop("No rule applies, and the tool is not marked read-only.")
    RULE_ALLOWS = gettext_noop("Rule %(id)s allows this call.")
    RULE_ASKS = gettext_noop("Rule %(id)s asks for approval of this call.")
    RULE_DENIES = gettext_noop("Rule %(id)s denies this call.")
    CONDITION_FAILED = gettext_noop("Its condition could not be evaluated, so the stricter outcome stands.")
    QUOTA_PASSED = gettext_noop("It would go past a quota of %(most)s in %(window)s, of which %(left)s is left.")
    QUOTA_WITHOUT_AMOUNT = gettext_noop("Its amount for a quota is missing, negative or not a number.")

    # The sample agents' rules.
    SAMPLE_SMALL_PAYMENT = gettext_noop("Payments of up to 1,000 need no approval.")
    SAMPLE_LARGE_PAYMENT = gettext_noop("Payments above 1,000 need a person's approval.")
    SAMPLE_GUARDED = gettext_noop("A tool that flow guards needs no approval, unless flow holds the call.")
