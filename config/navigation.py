"""The admin's look and its sidebar, grouped by task."""

from typing import Any

from django.templatetags.static import static
from django.urls import reverse_lazy
from django.utils.translation import gettext_lazy as _


def model_link(title: Any, icon: str, model: str, **extra: Any) -> dict[str, Any]:
    """A link to the list of `app.model`, shown to those who may see it."""
    app, name = model.split(".")
    return {
        "title": title,
        "icon": icon,
        "link": reverse_lazy(f"admin:{app}_{name}_changelist"),
        "permission": lambda request: request.user.has_perm(f"{app}.view_{name}"),
        **extra,
    }


START = [
    {"title": _("Home"), "icon": "home", "link": reverse_lazy("admin:index")},
    {"title": _("Chat"), "icon": "forum", "link": "/chat"},
]

BUILD: list[dict[str, Any]] = [
    model_link(_("Agents"), "smart_toy", "agents.agent"),
    model_link(_("Models"), "neurology", "providers.modelcard"),
    model_link(_("MCP servers"), "dns", "servers.mcpserver"),
    model_link(_("Tools"), "build", "servers.tool"),
    model_link(_("Tool square"), "apps", "agents.agent", link=reverse_lazy("square")),
    model_link(_("Knowledge"), "menu_book", "knowledge.knowledgebase"),
]

GOVERN: list[dict[str, Any]] = [
    model_link(_("Rules"), "gavel", "policies.policy"),
    model_link(_("Approvals"), "approval", "approvals.approval", approval_count=True),
    model_link(_("Grants"), "done_all", "approvals.grant"),
    model_link(_("Pauses"), "pause_circle", "pauses.pause"),
    model_link(_("Call log"), "receipt_long", "audit.callrecord"),
    model_link(_("History"), "history", "audit.change"),
    model_link(_("Sessions"), "chat", "turns.session"),
    model_link(_("Usage"), "toll", "turns.dailyusage"),
    model_link(_("Budgets"), "savings", "budgets.budget"),
]

WORK: list[dict[str, Any]] = [
    model_link(_("Automations"), "schedule", "automations.automation"),
    {
        "title": _("Automations"),
        "icon": "schedule",
        "link": "/automations",
        # An Operator sees only their own.
        "permission": lambda request: not request.user.has_perm("automations.view_automation"),
    },
    {"title": _("Tasks"), "icon": "account_tree", "link": "/tasks"},
    model_link(_("Task types"), "terminal", "workspaces.tasktype"),
    model_link(_("Workspaces"), "folder_open", "workspaces.workspace"),
]

PEOPLE: list[dict[str, Any]] = [
    model_link(_("Users"), "person", "accounts.user"),
    model_link(_("Groups"), "group", "accounts.group"),
    model_link(_("Keys"), "key", "accounts.key"),
    model_link(_("Single sign-on"), "passkey", "accounts.groupmapping"),
    model_link(_("Webhooks"), "webhook", "notifications.webhook"),
    model_link(_("Notifications"), "send", "notifications.delivery"),
]

INDIGO = {
    "50": "#eef2ff",
    "100": "#e0e7ff",
    "200": "#c7d2fe",
    "300": "#a5b4fc",
    "400": "#818cf8",
    "500": "#6f76f5",
    "600": "#4f46e5",
    "700": "#4338ca",
    "800": "#3730a3",
    "900": "#312e81",
    "950": "#1e1b4b",
}

UNFOLD = {
    "SITE_TITLE": "Interlock",
    "SITE_HEADER": "Interlock",
    "SITE_URL": "/chat",
    "SITE_ICON": lambda request: static("interlock/logo.svg"),
    "SITE_FAVICONS": [{"rel": "icon", "type": "image/svg+xml", "href": lambda request: static("interlock/logo.svg")}],
    "DASHBOARD_CALLBACK": "apps.dashboard.home.context_for",
    "SHOW_LANGUAGES": True,
    "LANGUAGES": {"action": reverse_lazy("set-language")},
    "COLORS": {"primary": INDIGO},
    "STYLES": [
        lambda request: static("interlock/admin.css"),
        lambda request: static("pauses/admin.css"),
        lambda request: static("budgets/budgets.css"),
    ],
    "SCRIPTS": [lambda request: static("interlock/time-zone.js")],
    "SIDEBAR": {
        "navigation": [
            {"items": START},
            {"title": _("Build"), "separator": True, "items": BUILD},
            {"title": _("Govern"), "separator": True, "items": GOVERN},
            {"title": _("Work"), "separator": True, "items": WORK},
            {"title": _("People"), "separator": True, "items": PEOPLE},
        ]
    },
}
