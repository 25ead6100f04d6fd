import json
from functools import cached_property
from typing import Any

from rest_framework import serializers

from apps.approvals import actions
from apps.approvals.models import Approval, Grant, SignOff
from apps.core.rest.serializers import CutField, ModelSerializer, Serializer

MAX_COMMENT_LENGTH = 4000


class SignOffSerializer(ModelSerializer):
    group_id = serializers.IntegerField(allow_null=True)
    comment = serializers.SerializerMethodField(help_text="Null for those who may not read the arguments.")

    class Meta:
        model = SignOff
        fields = ["party", "group_id", "group_name", "decider_id", "decider_name", "comment", "given_at"]
        read_only_fields = fields

    def get_comment(self, sign_off: SignOff) -> str | None:
        return sign_off.comment if sign_off.approval.viewer_reads else None


class ApprovalSerializer(ModelSerializer):
    """For rows of `Approval.objects.visible_to(user)`."""

    call_log_id = serializers.IntegerField(source="record_id")
    agent_id = serializers.IntegerField(source="record.agent_id")
    server_id = serializers.IntegerField(source="record.server_id")
    server_code = serializers.CharField(source="record.server_code")
    tool_name = serializers.CharField(source="record.tool_name")
    policy_id = serializers.IntegerField(source="record.policy_id", allow_null=True)
    requester_name = serializers.CharField(source="record.caller_name")
    sign_offs = SignOffSerializer(many=True, help_text="The call runs once all of these are given.")
    approver_group_id = serializers.SerializerMethodField(help_text="The first group that has yet to approve, if any.")
    approver_group_name = serializers.SerializerMethodField()
    arguments = serializers.SerializerMethodField(help_text="Null for those who may not read them.")
    comment = serializers.SerializerMethodField(help_text="Null for those who may not read the arguments.")
    cut = CutField(source="record")
    can_decide = serializers.SerializerMethodField()
    can_reject = serializers.BooleanField(source="viewer_can_reject")
    can_always_allow = serializers.SerializerMethodField()

    class Meta:
        model = Approval
        fields = [
            *("id", "status", "call_log_id", "session_id", "agent_id", "agent_name", "server_id", "server_code"),
            *("tool_name", "arguments", "cut", "cause", "reason", "reason_parts", "rule", "policy_id"),
            *("requester_id", "requester_name"),
            *("sign_offs", "approver_group_id", "approver_group_name", "decider_id", "decider_name", "comment"),
            *("created_at", "expires_at", "closed_at", "used_at", "can_decide", "can_reject", "can_always_allow"),
        ]
        read_only_fields = fields

    def to_representation(self, instance: Approval) -> dict[str, Any]:
        return super().to_representation(instance) | ({} if instance.viewer_reads else {"cut": {}})

    def get_arguments(self, approval: Approval) -> dict[str, Any] | None:
        text = approval.record.arguments if approval.viewer_reads else ""
        return json.loads(text) if text else None

    def get_approver_group_id(self, approval: Approval) -> int | None:
        return _next_group(approval).group_id

    def get_approver_group_name(self, approval: Approval) -> str:
        return _next_group(approval).group_name

    def get_comment(self, approval: Approval) -> str | None:
        return approval.comment if approval.viewer_reads else None

    def get_can_decide(self, approval: Approval) -> bool:
        return approval.viewer_can_decide

    def get_can_always_allow(self, approval: Approval) -> bool:
        return approval.viewer_can_decide and approval.pk in self._always_allowable

    @cached_property
    def _always_allowable(self) -> set[int]:
        """For the whole page at once."""
        shown: Any = self.parent.instance if self.parent else [self.instance]
        return actions.always_allowable(shown, self.context["request"].user)


def _next_group(approval: Approval) -> SignOff:
    groups = [sign_off for sign_off in approval.sign_offs.all() if sign_off.group_id]
    return min(groups, key=lambda sign_off: sign_off.given_at is not None, default=SignOff())


class GrantSerializer(ModelSerializer):
    server_id = serializers.IntegerField(source="tool.server_id")
    tool_name = serializers.CharField(source="tool.name")

    class Meta:
        model = Grant
        fields = ["id", "agent", "server_id", "tool", "tool_name", "granted_by", "approval_id", "created_at"]
        read_only_fields = fields


class ApproveSerializer(Serializer):
    always_allow = serializers.BooleanField(default=False, help_text="Also make a grant for this agent and tool.")
    comment = serializers.CharField(max_length=MAX_COMMENT_LENGTH, allow_blank=True, default="")


class RejectSerializer(Serializer):
    comment = serializers.CharField(
        max_length=MAX_COMMENT_LENGTH, allow_blank=True, default="", help_text="Goes to the model."
    )


class ApprovalCountSerializer(Serializer):
    pending = serializers.IntegerField(help_text="How many approvals you could decide now.")
