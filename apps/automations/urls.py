from django.urls import path

from apps.automations import api, pages
from apps.core.rest.viewsets import Router

router = Router()
router.register("automation", api.AutomationViewSet)

urlpatterns = [
    *router.urls,
    path("api/hook/<str:secret>", api.HookView.as_view(), name="api-hook"),
    path("automations", pages.automation_list, name="automations"),
    path("automations/new", pages.automation_form, name="new-automation"),
    path("automations/<int:pk>", pages.automation_detail, name="automation"),
    path("automations/<int:pk>/edit", pages.automation_form, name="edit-automation"),
]
