from typing import Any

from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.audit.models import CallRecord, Entry, Payloads
from apps.core import jsontext
from apps.core.db.excerpts import cuts_of
from apps.core.rest.serializers import CutField, ModelSerializer, Serializer

MAX_NOTE = 4000
CUT = "cut"


def parsed(payload: str | None) -> Any:
    """A payload as JSON. Arguments that were not JSON stay the text they came as."""
    try:
        return jsontext.loads(payload or "")
    except ValueError:
        return payload or None


class CallRecordSerializer(ModelSerializer):
    """Shows payloads only to those who may see them; needs `request` or `user` in its context."""

    success = serializers.BooleanField(read_only=True)
    payloads = serializers.SerializerMethodField(
        help_text="If `hidden` or `dropped`, `arguments`, `result` and `userMessage` are null. "
        "If `cut`, those named in `cut` are."
    )
    arguments = serializers.SerializerMethodField()
    result = serializers.SerializerMethodField()
    user_message = serializers.SerializerMethodField(help_text="What led to a call with effects in a turn.")
    cut = CutField()

    class Meta:
        model = CallRecord
        fields = [
            *("id", "call_id", "created_at", "status", "success", "reason"),
            *("caller_id", "caller_name", "caller_groups", "key_id", "agent_id", "agent_code"),
            *("session_id", "turn_id", "trace_id", "server_id", "server_code", "tool_id", "tool_name", "tool_hash"),
            *("read_only", "effect", "policy_id", "policy_text", "approval_id", "approver_id", "approver_name"),
            *("finished_at", "duration_ms", "settled_at", "sequence", "payloads", "arguments", "result"),
            *("kind", "reason_parts", "client", "client_address", "user_message", "cut"),
        ]
        read_only_fields = fields

    def to_representation(self, instance: CallRecord) -> dict[str, Any]:
        fields = super().to_representation(instance)
        if fields["payloads"] == Payloads.HIDDEN and "cut" in fields:
            fields["cut"] = {}
        return fields

    @extend_schema_field(serializers.ChoiceField([*Payloads.values, CUT]))
    def get_payloads(self, record: CallRecord) -> str:
        return CUT if cuts_of(record) and self._access(record) == Payloads.SHOWN else self._access(record).value

    @extend_schema_field(OpenApiTypes.ANY)
    def get_arguments(self, record: CallRecord) -> Any:
        return parsed(record.arguments) if self._access(record) == Payloads.SHOWN else None

    @extend_schema_field(OpenApiTypes.ANY)
    def get_result(self, record: CallRecord) -> Any:
        return parsed(record.result) if self._access(record) == Payloads.SHOWN else None

    def get_user_message(self, record: CallRecord) -> str | None:
        return (record.user_message or None) if self._access(record) == Payloads.SHOWN else None

    def _access(self, record: CallRecord) -> Payloads:
        return record.payloads_for(self.context.get("user") or self.context["request"].user)


class CallNoteSerializer(ModelSerializer):
    kind = serializers.CharField(read_only=True, help_text="`note` or `settlement`.")
    outcome = serializers.CharField(read_only=True, help_text="Empty but for a settlement.")
    text = serializers.CharField(max_length=MAX_NOTE)

    class Meta:
        model = Entry
        fields = ["sequence", "kind", "created_at", "author_id", "author_name", "outcome", "text"]
        read_only_fields = ["sequence", "created_at", "author_id", "author_name"]


class SettlementSerializer(Serializer):
    outcome = serializers.ChoiceField(Entry.Outcome.choices)
    note = serializers.CharField(max_length=MAX_NOTE, allow_blank=True, default="")
