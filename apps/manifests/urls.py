from django.contrib.admin import site
from django.urls import path

from apps.core.rest.viewsets import Router
from apps.manifests.admin import import_page
from apps.manifests.api import ConfigurationViewSet

router = Router()
router.register("configuration", ConfigurationViewSet)

urlpatterns = [path("admin/servers/import/", site.admin_view(import_page), name="import-servers"), *router.urls]
