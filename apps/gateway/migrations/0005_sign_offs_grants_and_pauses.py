import django.db.models.deletion
from django.db import migrations, models

from apps.gateway.triggers import watch

# Each approval gets the sign-off that its group stood for. One that could still let a changed or doubtful call run
# needs an Approver too.
SIGN_OFFS = """
INSERT INTO gateway_signoff (approval_id, party, group_id, group_name, decider_id, decider_name, comment, given_at)
SELECT a.id, party, CASE WHEN party = 'group' THEN approver_group_id END,
    CASE WHEN party = 'group' THEN approver_group_name ELSE '' END, CASE WHEN given THEN decider_id END,
    CASE WHEN given THEN decider_name ELSE '' END, '', CASE WHEN given THEN closed_at END
FROM gateway_approval a, unnest(ARRAY['requester', 'approver', 'group']) AS party, LATERAL (
    SELECT decider_id IS NOT NULL AND status <> 'rejected' AS given,
        cause IN ('changed', 'in_doubt') AND status IN ('pending', 'approved') AND used_at IS NULL AS alarming
) AS facts
WHERE CASE party
    WHEN 'group' THEN approver_group_id IS NOT NULL
    WHEN 'approver' THEN alarming
    ELSE approver_group_id IS NULL AND NOT alarming
END"""


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0006_mappings_outlive_groups"),
        ("agents", "0003_default_call_limit"),
        ("gateway", "0004_watch_inline_secrets"),
        ("pauses", "0001_initial"),
        ("servers", "0004_isolate_users"),
    ]

    operations = [
        migrations.AlterField(
            model_name="approval",
            name="cause",
            field=models.CharField(
                choices=[
                    ("rule", "A rule asks for approval"),
                    ("default", "The tool is not read-only, and no rule allows it"),
                    ("changed", "The tool's definition has changed and is not accepted yet"),
                    ("in_doubt", "An identical earlier call may already have run"),
                    ("repeat", "An identical call already ran before this retry"),
                ],
                max_length=10,
                verbose_name="cause",
            ),
        ),
        migrations.CreateModel(
            name="SignOff",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "party",
                    models.CharField(
                        choices=[
                            ("requester", "The requester or an Approver"),
                            ("approver", "An Approver or a superuser"),
                            ("group", "A member of the group other than the requester"),
                        ],
                        max_length=10,
                    ),
                ),
                ("group_name", models.TextField(blank=True)),
                ("decider_id", models.BigIntegerField(null=True)),
                ("decider_name", models.TextField(blank=True)),
                ("comment", models.TextField(blank=True)),
                ("given_at", models.DateTimeField(null=True)),
                (
                    "approval",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE, related_name="sign_offs", to="gateway.approval"
                    ),
                ),
                (
                    "group",
                    models.ForeignKey(
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="accounts.group",
                    ),
                ),
            ],
            options={
                "ordering": ["party", "group_name"],
            },
        ),
        migrations.CreateModel(
            name="Grant",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("granted_by", models.TextField(verbose_name="granted by")),
                ("approval_id", models.BigIntegerField(verbose_name="approval")),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                (
                    "agent",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="agents.agent",
                        verbose_name="agent",
                    ),
                ),
                (
                    "tool",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="servers.tool",
                        verbose_name="tool",
                    ),
                ),
            ],
            options={
                "verbose_name": "grant",
                "verbose_name_plural": "grants",
                "constraints": [models.UniqueConstraint(fields=("agent", "tool"), name="one_grant")],
            },
        ),
        watch("gateway_grant", "agent_id", "tool_id", "granted_by", "approval_id"),
        watch("pauses_pause", "agent_id", "server_id", "user_id", "reason"),
        migrations.RunSQL([SIGN_OFFS], migrations.RunSQL.noop),
    ]
