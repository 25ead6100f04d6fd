"""What the admin pages of servers and task types share: the sandbox's card, its fields and its buttons."""

from typing import Any

from django.contrib import messages
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, redirect
from django.urls import URLPattern, path, reverse
from django.utils.decorators import method_decorator
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _
from django.views.decorators.http import require_POST

from apps.core.admin import ModelAdmin, badge
from apps.core.errors import Conflict
from apps.sandbox import actions, forms, in_force
from apps.sandbox.models import Sandboxed


def card(user: Any, row: Sandboxed) -> dict[str, Any] | None:
    """The context of sandbox/card.html."""
    if not row.runs_a_program:
        return None
    meta, confines = row._meta, row.confines
    lists = {
        _("May read and write"): confines.paths,
        _("May only read"): confines.read_paths,
        _("May connect to"): confines.hosts,
    }
    return {
        "off": confines.off,
        "in_force": in_force.describe(confines),
        "lists": [(label, entries) for label, entries in lists.items() if entries and not confines.off],
        # A host may come from somebody's arguments.
        "refused": row.refused_hosts if user.sees_all_payloads else [],
        "url": user.is_superuser and reverse(f"admin:{meta.app_label}_{meta.model_name}_refused_hosts", args=[row.pk]),
    }


class SandboxedAdmin(ModelAdmin):
    def sandbox_fieldsets(self, request: Any) -> list[Any]:
        """Whoever may not change the setting reads it on the card."""
        if not request.user.is_superuser:
            return []
        return [(_("Sandbox"), {"fields": forms.FIELDS, "classes": ["sandbox-fields"]})]

    def get_urls(self) -> list[URLPattern]:
        view = self.admin_site.admin_view(self.answer_refusals)
        name = f"{self.opts.app_label}_{self.opts.model_name}_refused_hosts"
        return [path("<int:pk>/refused-hosts/", view, name=name), *super().get_urls()]

    @method_decorator(require_POST)
    def answer_refusals(self, request: Any, pk: int) -> HttpResponse:
        row = get_object_or_404(self.model, pk=pk)
        try:
            if host := request.POST.get("allow"):
                actions.allow_host(
                    row, host, user=request.user, save=lambda changed: self.save_model(request, changed, None, True)
                )
                messages.success(request, _("“%(name)s” may now connect to %(host)s.") % {"name": row, "host": host})
            else:
                actions.forget_refusals(row, user=request.user)
        except Conflict as refusal:
            messages.error(request, str(refusal))
        return redirect(f"admin:{self.opts.app_label}_{self.opts.model_name}_change", pk)

    def render_change_form(self, request: HttpRequest, context: dict[str, Any], *args: Any, **kwargs: Any) -> Any:
        if row := kwargs.get("obj"):
            # Read again: a form with errors has written its values into this one.
            context |= self.above_form(request, self.model._default_manager.get(pk=row.pk))
        return super().render_change_form(request, context, *args, **kwargs)

    def above_form(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        return {"sandbox": card(request.user, row)}


def with_warning(text: Any, row: Sandboxed) -> Any:
    """For a list's cell."""
    return format_html("{} {}", text, badge(_("No sandbox"), "danger")) if row.confines.off else text
