from django.urls import path

from apps.automations import api
from apps.core.rest.viewsets import Router

router = Router()
router.register("automation", api.AutomationViewSet)

urlpatterns = [
    *router.urls,
    path("api/hook/<str:secret>", api.HookView.as_view(), name="api-hook"),
]
