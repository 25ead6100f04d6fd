from apps.core.rest.viewsets import Router
from apps.rest_endpoint.api import AgentToolsViewSet

router = Router()
router.register("agent", AgentToolsViewSet, basename="api-agent-tools")

urlpatterns = router.urls
