from rest_framework import serializers

from apps.core.rest.serializers import ObjectField, Serializer


class AgentCallSerializer(Serializer):
    tool = serializers.CharField(max_length=200, help_text="The tool's `wireName`.")
    arguments = ObjectField(default=dict)
    idempotency_key = serializers.CharField(
        max_length=200, required=False, help_text="Requests with one key are one call, which runs at most once."
    )
    workspace_id = serializers.IntegerField(min_value=1, max_value=2**63 - 1, required=False, allow_null=True)


class OfferedToolSerializer(Serializer):
    wire_name = serializers.CharField()
    name = serializers.CharField()
    server_name = serializers.CharField()
    description = serializers.CharField(allow_blank=True)
    input_schema = ObjectField()
    read_only = serializers.BooleanField()  # type: ignore[assignment]
