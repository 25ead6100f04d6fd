from apps.agents.api import AgentViewSet
from apps.agents.tool_api import ToolViewSet
from apps.core.rest.viewsets import Router

router = Router()
router.register("agent", AgentViewSet)
router.register("tool", ToolViewSet)

urlpatterns = router.urls
