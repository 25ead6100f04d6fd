from apps.core.rest.viewsets import Router
from apps.gateway.agent_api import AgentToolsViewSet

router = Router()
router.register("agent", AgentToolsViewSet, basename="api-agent-tools")

urlpatterns = router.urls
