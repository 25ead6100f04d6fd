from django.contrib import admin
from django.urls import path

from apps.core.rest.viewsets import Router
from apps.square import flow_page, pages
from apps.square.api import AgentOutlookViewSet, ServerFlowViewSet, WhatIfViewSet

router = Router()
router.register("agent", AgentOutlookViewSet, basename="api-agent-outlook")
router.register("mcp-server", ServerFlowViewSet, basename="api-server-flow")
router.register("policy", WhatIfViewSet, basename="api-policy-what-if")

urlpatterns = [
    path("admin/square", admin.site.admin_view(pages.square), name="square"),
    path("admin/square/flow/<int:server_id>", admin.site.admin_view(flow_page.page), name="server-flow"),
    path("admin/assembly/<int:agent_id>", admin.site.admin_view(pages.assembly), name="agent-assembly"),
    path(
        "admin/assembly/<int:agent_id>/servers", admin.site.admin_view(pages.assembly_sources), name="assembly-sources"
    ),
    path(
        "admin/assembly/<int:agent_id>/servers/<int:server_id>",
        admin.site.admin_view(pages.assembly_tools),
        name="assembly-tools",
    ),
    path("admin/assembly/<int:agent_id>/rules", admin.site.admin_view(pages.assembly_rules), name="assembly-rules"),
    *router.urls,
]
