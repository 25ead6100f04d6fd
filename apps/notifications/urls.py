from django.contrib import admin
from django.urls import path

from apps.core.rest.viewsets import Router
from apps.notifications import api
from apps.notifications.admin import send_test_email

router = Router()
router.register("webhook", api.WebhookViewSet)
router.register("user", api.UserMailViewSet, basename="api-user-mail")

urlpatterns = [
    path("admin/accounts/user/<int:pk>/send-test/", admin.site.admin_view(send_test_email), name="send-test-email"),
    *router.urls,
]
