from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.rest.serializers import ModelSerializer
from apps.core.rest.viewsets import CreateMixin, DestroyMixin, ReadOnlyViewSet
from apps.pauses import actions
from apps.pauses.models import TARGETS, Pause


class PauseSerializer(ModelSerializer):
    class Meta:
        model = Pause
        fields = ["id", "reason", *TARGETS, "paused_by", "created_at"]

    def create(self, validated_data: dict[str, Any]) -> Pause:
        wanted = Pause(**validated_data)
        holding = actions.pause(wanted, actor=self.context["request"].user)
        self.is_new = holding is wanted
        return holding


class PauseViewSet(CreateMixin, DestroyMixin, ReadOnlyViewSet):
    """Operators pause and, by DELETE, resume. Everyone sees the pauses that could stop their own work."""

    queryset = Pause.objects.all()
    serializer_class = PauseSerializer
    search_fields = ["reason"]
    open_actions = frozenset({"list", "retrieve"})

    def get_queryset(self) -> QuerySet[Pause]:
        pauses: Any = super().get_queryset()
        return pauses if getattr(self, "swagger_fake_view", False) else pauses.visible_to(self.user)

    @extend_schema(responses={200: PauseSerializer, 201: PauseSerializer})
    def create(self, request: Request, *args: Any, **kwargs: Any) -> Response:
        """Name an agent, a server or a user, or none to pause everything. 200 if that is paused already."""
        response = super().create(request, *args, **kwargs)
        response.status_code = 201 if response.data.serializer.is_new else 200
        return response

    def perform_destroy(self, instance: Pause) -> None:
        actions.resume(instance, actor=self.user)
