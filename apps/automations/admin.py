from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.template.loader import render_to_string
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _
from unfold.contrib.filters.admin import RelatedDropdownFilter
from unfold.widgets import UnfoldAdminSelectWidget

from apps.accounts.admin.base import CredentialsAdmin
from apps.automations import actions
from apps.automations.forms import AutomationForm
from apps.automations.models import Automation
from apps.automations.templatetags.automations import run_badge, state_badge


class AdminForm(AutomationForm):
    class Meta(AutomationForm.Meta):
        widgets: Any = {"time_zone": UnfoldAdminSelectWidget}


@admin.register(Automation)
class AutomationAdmin(CredentialsAdmin):
    form = AdminForm
    fields = ["name", "user", "agent", "message", "cron", "time_zone", "next_runs", "webhook", "enabled"]
    list_display = ["name", "user", "agent", "starts", "state", "last_run", "next_run_at"]
    list_filter = ["enabled", ("agent", RelatedDropdownFilter), ("user", RelatedDropdownFilter)]
    list_select_related = ["user", "agent"]
    long_columns = ("message",)
    search_fields = ["name", "user__username"]
    ordering = ["name", "pk"]
    view_on_site = False
    change_form_outer_before_template = "automations/admin_links.html"
    empty_icon = "schedule"
    empty_text = _("An automation runs an agent with nobody there: on a schedule, or when a webhook is called.")

    def get_queryset(self, request: HttpRequest) -> QuerySet[Automation]:
        return super().get_queryset(request).with_last_status()

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        return ["next_runs", "user"] if obj else ["next_runs"]

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return {"user": request.user.pk}

    def save_model(self, request: Any, obj: Any, form: Any, change: bool) -> None:
        actions.save_automation(obj, user=request.user)
        needs_address = obj.webhook and "webhook" in form.changed_data
        obj.address = actions.renew_address(obj, user=request.user) if needs_address else None

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: str | None = None) -> HttpResponse:
        return self._address_page(request, obj) or super().response_add(request, obj, post_url_continue)

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        return self._address_page(request, obj) or super().response_change(request, obj)

    def _address_page(self, request: HttpRequest, automation: Any) -> HttpResponse | None:
        if not automation.address:
            return None
        title = gettext("The webhook's address")
        explanation = gettext("Copy it now: it is shown only once. Whoever knows it can start a run.")
        return self.reveal(request, automation, title=title, explanation=explanation, secret=automation.address)

    @admin.display(description=_("next runs"))
    def next_runs(self, automation: Automation) -> str:
        return render_to_string("automations/schedule.html", {"automation": automation})

    @admin.display(description=_("starts"))
    def starts(self, automation: Automation) -> str:
        return render_to_string("automations/triggers.html", {"automation": automation})

    @admin.display(description=_("status"), ordering="enabled")
    def state(self, automation: Automation) -> str:
        return state_badge(automation)

    @admin.display(description=_("last run"))
    def last_run(self, automation: Any) -> str | None:
        return run_badge(automation.last_status) or None
