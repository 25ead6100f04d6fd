from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from apps.core.rest.serializers import Serializer
from apps.servers.tool_flow import Voucher


class FlowSerializer(Serializer):
    """A path is dotted, and passes through lists: `contacts.email`."""

    targets = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The arguments that decide where the effect goes. An empty list says that it goes nowhere else.",
    )
    vouched_by = serializers.ChoiceField(
        [voucher.value for voucher in Voucher],
        required=False,
        help_text="Who may vouch for the targets. Without it, `any`: the person or a trusted field.",
    )
    trusted_fields = serializers.ListField(
        child=serializers.CharField(),
        required=False,
        help_text="The fields of its result that only the system of record can write. `*` trusts the whole result.",
    )


@extend_schema_field(FlowSerializer)
class FlowField(serializers.JSONField):
    """Passed on as it is, for the model to check."""
