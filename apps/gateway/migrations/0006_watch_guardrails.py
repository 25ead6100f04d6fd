from django.db import migrations

from apps.gateway.triggers import watch


class Migration(migrations.Migration):
    dependencies = [("gateway", "0005_sign_offs_grants_and_pauses"), ("policies", "0003_guardrails")]

    operations = [
        watch(
            "policies_policy",
            *("agent_id", "server_id", "tool_name", "effect", "condition", "approver_group_id", "reason", "enabled"),
            "guardrail",
        )
    ]
