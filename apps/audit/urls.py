from apps.audit import api
from apps.core.rest.viewsets import Router

router = Router()
router.register("call-log", api.CallLogViewSet)
router.register("change", api.ChangeViewSet)

urlpatterns = router.urls
