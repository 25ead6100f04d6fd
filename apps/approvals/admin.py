from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.safestring import SafeString
from django.utils.translation import gettext_lazy as _
from unfold.contrib.filters.admin import ChoicesDropdownFilter

from apps.approvals.cards import TONES, short_cards
from apps.approvals.models import Approval, Grant
from apps.core.admin import ModelAdmin, ReadOnlyAdmin, badge
from apps.core.admin_lists import WholeDaysFilter
from apps.core.wordings import shown

FILTERED = {"status", "cause", "created_at", "expires_at", "session_id", "requester_id"}


@admin.register(Approval)
class ApprovalAdmin(ReadOnlyAdmin):
    list_display = ["tool", "state", "requester", "agent_name", "why", "decider_name", "created_at"]
    list_filter = [("status", ChoicesDropdownFilter), ("cause", ChoicesDropdownFilter), ("created_at", WholeDaysFilter)]
    search_fields = ["record__tool_name", "record__caller_name", "agent_name", "decider_name", "reason"]
    search_help_text = _("Tool, person, agent or reason")
    ordering = ["-pk"]
    fields = ["status"]
    change_form_template = "approvals/admin_approval.html"
    empty_icon = "approval"
    empty_text = _(
        "A call waits here for a person when a rule asks for approval, or when its tool is not read-only and no rule "
        "allows it."
    )

    def get_queryset(self, request: Any) -> QuerySet[Approval]:
        return Approval.objects.visible_to(request.user).defer("record__arguments").order_by("-pk")

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        # Filtering by any column would let an operator spell out a comment or an argument that is hidden from them.
        return lookup.partition("__")[0] in FILTERED and "\0" not in value

    def render_change_form(self, request: Any, context: dict[str, Any], *args: Any, **kwargs: Any) -> HttpResponse:
        context["cards"] = short_cards(self.get_queryset(request).filter(pk=kwargs["obj"].pk), request.user)
        context["show_history"] = False
        return super().render_change_form(request, context, *args, **kwargs)

    @admin.display(description=_("tool"))
    def tool(self, approval: Approval) -> str:
        return approval.record.tool_name

    @admin.display(description=_("requester"))
    def requester(self, approval: Approval) -> str:
        return approval.record.caller_name

    @admin.display(description=_("reason"), ordering="reason")
    def why(self, approval: Approval) -> str:
        return shown(approval.reason, approval.reason_parts)

    @admin.display(description=_("status"), ordering="status")
    def state(self, approval: Approval) -> SafeString:
        return badge(approval.get_status_display(), TONES.get(approval.status, "neutral"))


@admin.register(Grant)
class GrantAdmin(ModelAdmin):
    list_display = ["tool", "agent", "granted_by", "created_at"]
    list_select_related = ["tool", "agent"]
    list_filter = ["agent"]
    search_fields = ["tool__name", "agent__name", "granted_by"]
    ordering = ["-pk"]
    fields = ["agent", "tool", "granted_by", "approval_id", "created_at"]
    empty_icon = "done_all"
    empty_text = _(
        "“Always allow” on an approval makes a grant. It lets an agent use one tool unasked wherever no rule applies. "
        "Delete it here to be asked again."
    )

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Grant | None = None) -> bool:
        return False
