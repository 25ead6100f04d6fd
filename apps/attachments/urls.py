from apps.attachments.api import AttachmentViewSet
from apps.core.rest.viewsets import Router

router = Router()
router.register("attachment", AttachmentViewSet)

urlpatterns = router.urls
