from django.urls import path

from apps.approvals import pages
from apps.approvals.api import ApprovalViewSet, GrantViewSet
from apps.core.rest.viewsets import Router

router = Router()
router.register("approval", ApprovalViewSet)
router.register("grant", GrantViewSet)

urlpatterns = [
    path("approvals", pages.inbox, name="approvals"),
    path("approvals/changes", pages.changes, name="approval-changes"),
    *router.urls,
]
