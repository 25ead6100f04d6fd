from django.db import migrations

from apps.gateway.triggers import watch


class Migration(migrations.Migration):
    dependencies = [
        ("gateway", "0011_approvals_move_out"),
        ("policies", "0004_quotas_and_counts"),
        ("servers", "0007_labels"),
    ]

    operations = [
        watch(
            "policies_policy",
            *("agent_id", "server_id", "tool_name", "effect", "condition", "approver_group_id", "reason", "enabled"),
            *("guardrail", "approvals_needed", "quota"),
        ),
        watch(
            "servers_tool",
            *("server_id", "name", "wire_name", "description", "input_schema", "output_schema", "annotations"),
            *("definition_hash", "state", "enabled", "read_only", "labels"),
        ),
    ]
