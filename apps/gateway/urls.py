from django.urls import path

from apps.core.rest.viewsets import Router
from apps.gateway import pages
from apps.gateway.agent_api import AgentToolsViewSet
from apps.gateway.api import ApprovalViewSet, GrantViewSet

router = Router()
router.register("approval", ApprovalViewSet)
router.register("grant", GrantViewSet)
router.register("agent", AgentToolsViewSet, basename="api-agent-tools")

urlpatterns = [
    path("approvals", pages.inbox, name="approvals"),
    path("approvals/changes", pages.changes, name="approval-changes"),
    *router.urls,
]
