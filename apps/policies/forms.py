from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _
from unfold.widgets import UnfoldBooleanSwitchWidget

from apps.core.admin import ModelForm
from apps.policies.rules import APPROVAL, DENY


class PolicyForm(ModelForm):
    """A denial is a guardrail unless the person says otherwise. An approval is one only if they say so."""

    allow_exceptions = forms.BooleanField(
        label=_("Allow exceptions"),
        required=False,
        widget=UnfoldBooleanSwitchWidget,
        help_text=_(
            "Off, this denial is a guardrail: no rule gets past it, and only its author or a superuser can change it. "
            "On, a rule of higher rank can allow what it denies."
        ),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.initial["allow_exceptions"] = self.instance.effect == DENY and not self.instance.guardrail

    def clean(self) -> dict[str, Any] | None:
        entered = self.cleaned_data
        if entered.get("effect") == DENY:
            entered["guardrail"] = not entered["allow_exceptions"]
        elif entered.get("effect") != APPROVAL:
            entered["guardrail"] = False
        return super().clean()
