from django.db import migrations

from apps.gateway.triggers import watch


class Migration(migrations.Migration):
    dependencies = [("agents", "0004_mask"), ("gateway", "0013_grants_apart"), ("servers", "0008_flow_and_sandbox")]

    operations = [
        watch("agents_agent", "code", "name", "mcp_enabled", "calls_per_minute", "workspace_id", "mask"),
        watch(
            "servers_mcpserver",
            *("code", "name", "enabled", "timeout_seconds", "isolation", "transport_type", "endpoint", "command"),
            *("args", "inline_secrets", "env_vars", "headers", "auth_type", "auth_config", "generation", "sandbox"),
        ),
        watch(
            "servers_tool",
            *("server_id", "name", "wire_name", "description", "input_schema", "output_schema", "annotations"),
            *("definition_hash", "state", "enabled", "read_only", "labels", "flow", "flow_is_stale"),
        ),
    ]
