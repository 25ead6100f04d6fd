from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.utils.translation import gettext_lazy as _
from unfold import widgets

from apps.core.admin import ModelForm
from apps.policies import quotas
from apps.policies.rules import ALLOW, APPROVAL, DENY

QUOTA_FIELDS = {f"quota_{key}": key for key in ("max", "window", "sum", "per")}


class PolicyForm(ModelForm):
    """A denial is a guardrail unless the person says otherwise. An approval is one only if they say so."""

    allow_exceptions = forms.BooleanField(
        label=_("Allow exceptions"),
        required=False,
        widget=widgets.UnfoldBooleanSwitchWidget,
        help_text=_(
            "Off, this denial is a guardrail: no rule gets past it, and only its author or a superuser can change it. "
            "On, a rule of higher rank can allow what it denies."
        ),
    )
    quota_max = forms.FloatField(
        label=_("Quota"),
        required=False,
        widget=widgets.UnfoldAdminDecimalFieldWidget,
        help_text=_(
            "Optional. With a maximum here, the rule is a guardrail that applies only to a call that would go past it."
        ),
    )
    quota_window = forms.CharField(
        label=_("Within"),
        required=False,
        widget=widgets.UnfoldAdminTextInputWidget({"placeholder": "24h"}),
        help_text=_("The time before each call, such as 10m, 24h or 30d."),
    )
    quota_sum = forms.CharField(
        label=_("Sum of"),
        required=False,
        widget=widgets.UnfoldAdminTextInputWidget({"spellcheck": "false"}),
        help_text=_("What each call adds, such as args.amount. Leave it empty to count calls."),
    )
    quota_per = forms.ChoiceField(
        label=_("Counted as"), required=False, choices=quotas.Per.choices, widget=widgets.UnfoldAdminSelectWidget
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["allow_exceptions"] = self.instance.effect == DENY and not self.instance.guardrail
        stored = self.instance.quota or {"per": quotas.Per.ALL}
        self.initial.update({name: stored[key] for name, key in QUOTA_FIELDS.items() if key in stored})
        if "approvals_needed" in self.fields:
            self.fields["approvals_needed"].required = False

    def clean_quota_max(self) -> float | None:
        maximum = self.cleaned_data["quota_max"]
        return None if maximum is None else quotas.plain(quotas.exact(maximum))

    def clean(self) -> dict[str, Any] | None:
        entered = self.cleaned_data
        if entered.get("effect") == DENY:
            entered["guardrail"] = not entered["allow_exceptions"]
        elif entered.get("effect") != APPROVAL:
            entered["guardrail"] = False
        if entered.get("effect") != APPROVAL or not entered.get("approvals_needed", True):
            self.instance.approvals_needed = entered["approvals_needed"] = 1
        self.instance.quota = self._quota()
        return super().clean()

    def add_error(self, field: str | None, error: Any) -> None:
        """The model knows its quota as one field. `_quota` has left it two causes to find."""
        if "quota" in getattr(error, "error_dict", ()):
            place = "effect" if self.instance.effect == ALLOW else "quota_sum"
            error.error_dict.setdefault(place, []).extend(error.error_dict.pop("quota"))
        super().add_error(field, error)

    def _quota(self) -> dict[str, Any] | None:
        """Each part is checked alone, so that a mistake shows beside its own box."""
        quota = {key: self.cleaned_data.get(name) for name, key in QUOTA_FIELDS.items()}
        if quota["max"] is None:
            return None
        for key in ("max", "window"):
            try:
                quotas.normalised({"max": 0, "window": "1h", key: quota[key]})
            except ValueError as error:
                self.add_error(f"quota_{key}", ValidationError(str(error)))
                return None
        return quota
