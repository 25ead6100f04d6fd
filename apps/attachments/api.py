from typing import Any

from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema
from rest_framework import mixins
from rest_framework.decorators import action
from rest_framework.request import Request

from apps.attachments import downloads
from apps.attachments.models import Attachment, Blob
from apps.attachments.serializers import AttachmentSerializer
from apps.core.rest.json_formats import AnyAccept
from apps.core.rest.viewsets import ViewSet


class AttachmentViewSet(mixins.RetrieveModelMixin, ViewSet):
    """A file of yours, or an image that a tool gave you. Auditors can read everyone's."""

    queryset = Attachment.objects.all()
    serializer_class = AttachmentSerializer
    open_actions = frozenset({"retrieve", "download"})

    def get_queryset(self) -> QuerySet[Attachment]:
        attachments: Any = super().get_queryset()
        return attachments if getattr(self, "swagger_fake_view", False) else attachments.readable_by(self.user)

    @extend_schema(responses={(200, "application/octet-stream"): OpenApiTypes.BINARY})
    @action(detail=True, content_negotiation_class=AnyAccept)
    def download(self, request: Request, pk: str) -> HttpResponse:
        """Its bytes. Only a PNG, JPEG, GIF or WebP image comes under its own type."""
        attachment = self.get_object()
        try:
            return downloads.response(attachment.name, attachment.read())
        except Blob.DoesNotExist:
            raise Http404 from None
