from django.urls import path

from apps.core.rest.viewsets import Router
from apps.pauses import pages
from apps.pauses.api import PauseViewSet

router = Router()
router.register("pause", PauseViewSet)

urlpatterns = [path("pauses/banner", pages.banner, name="pause-banner"), *router.urls]
