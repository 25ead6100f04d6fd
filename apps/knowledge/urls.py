from apps.core.rest.viewsets import Router
from apps.knowledge.api import DocumentViewSet, KnowledgeBaseViewSet

router = Router()
router.register("knowledge-base", KnowledgeBaseViewSet)
router.register("document", DocumentViewSet)

urlpatterns = router.urls
