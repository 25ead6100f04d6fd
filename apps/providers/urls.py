from apps.core.rest.viewsets import Router
from apps.providers.api import ModelCardViewSet

router = Router()
router.register("model", ModelCardViewSet)

urlpatterns = router.urls
