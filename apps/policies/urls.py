from django.contrib import admin
from django.urls import path

from apps.core.rest.viewsets import Router
from apps.policies import template_card
from apps.policies.api import PolicyViewSet

router = Router()
router.register("policy", PolicyViewSet)

urlpatterns = [
    path("admin/rule-templates/<slug:key>/arguments", admin.site.admin_view(template_card.arguments)),
    path("admin/rule-templates/<slug:key>/draft", admin.site.admin_view(template_card.draft)),
    *router.urls,
]
