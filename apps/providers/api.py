from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.rest.serializers import ModelSerializer, Serializer
from apps.core.rest.viewsets import ModelViewSet
from apps.providers import actions
from apps.providers.models import ModelCard


class ModelCardSerializer(ModelSerializer):
    has_api_key = serializers.SerializerMethodField()

    class Meta:
        model = ModelCard
        fields = [
            "id",
            "name",
            "provider",
            "model",
            "base_url",
            "api_key",
            "has_api_key",
            "max_tokens",
            "context_tokens",
            "thinking",
            "reads_images",
            "input_price",
            "output_price",
            "cache_read_price",
            "cache_write_price",
            "status",
            "error",
            "tested_at",
            "created_at",
            "updated_at",
        ]

    def get_has_api_key(self, card: ModelCard) -> bool:
        return bool(card.api_key)


class ModelCheckSerializer(Serializer):
    name = serializers.CharField(help_text="network, auth or model")
    ok = serializers.BooleanField()
    detail = serializers.CharField()


class TestedModelCardSerializer(ModelCardSerializer):
    checks = ModelCheckSerializer(many=True, read_only=True)

    class Meta(ModelCardSerializer.Meta):
        fields = [*ModelCardSerializer.Meta.fields, "checks"]


class ModelCardViewSet(ModelViewSet):
    queryset = ModelCard.objects.order_by("-pk")
    serializer_class = ModelCardSerializer
    filterset_fields = ["provider", "status"]
    search_fields = ["name", "model"]

    @extend_schema(request=None, responses=TestedModelCardSerializer)
    @action(detail=True, methods=["post"], url_path="test-connection")
    def test_connection(self, request: Request, pk: str) -> Response:
        """Sends the model one small request. The answer is 200 whatever the outcome: see `status` and `checks`."""
        card = self.get_object()
        card.checks = actions.test_connection(card)
        return Response(TestedModelCardSerializer(card).data)
