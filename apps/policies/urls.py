from apps.core.rest.viewsets import Router
from apps.policies.api import PolicyViewSet

router = Router()
router.register("policy", PolicyViewSet)

urlpatterns = router.urls
