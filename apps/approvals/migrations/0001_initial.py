"""The gateway made these tables."""

import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

from apps.core.db.moves import move_content_types, state_only


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        ("accounts", "0007_ended_access_and_key_use"),
        ("agents", "0003_default_call_limit"),
        ("audit", "0005_receipts"),
        ("contenttypes", "0002_remove_content_type_name"),
        ("gateway", "0011_approvals_move_out"),
        ("servers", "0006_sightings"),
    ]

    operations = [
        state_only(
            migrations.CreateModel(
                name="Approval",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("call_id", models.UUIDField(unique=True, verbose_name="call id")),
                    ("session_id", models.UUIDField(null=True, verbose_name="session")),
                    ("turn_id", models.UUIDField(db_index=True, null=True, verbose_name="turn")),
                    (
                        "status",
                        models.CharField(
                            choices=[
                                ("pending", "Pending"),
                                ("approved", "Approved"),
                                ("rejected", "Rejected"),
                                ("expired", "Expired"),
                                ("cancelled", "Cancelled"),
                            ],
                            default="pending",
                            max_length=10,
                            verbose_name="status",
                        ),
                    ),
                    (
                        "cause",
                        models.CharField(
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
                    ("reason", models.TextField(blank=True, verbose_name="reason")),
                    ("rule", models.TextField(blank=True, verbose_name="rule")),
                    ("requester_id", models.BigIntegerField(db_index=True)),
                    ("agent_name", models.TextField(verbose_name="agent")),
                    ("subject", models.CharField(max_length=64)),
                    ("decider_id", models.BigIntegerField(null=True)),
                    ("decider_name", models.TextField(blank=True, verbose_name="decided by")),
                    ("comment", models.TextField(blank=True, verbose_name="comment")),
                    ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="asked")),
                    ("expires_at", models.DateTimeField(verbose_name="expires")),
                    ("closed_at", models.DateTimeField(null=True, verbose_name="closed")),
                    ("used_at", models.DateTimeField(null=True, verbose_name="used")),
                    (
                        "record",
                        models.OneToOneField(
                            db_constraint=False,
                            on_delete=django.db.models.deletion.DO_NOTHING,
                            related_name="+",
                            to="audit.callrecord",
                        ),
                    ),
                ],
                options={
                    "verbose_name": "approval",
                    "verbose_name_plural": "approvals",
                    "db_table": "gateway_approval",
                },
            ),
            migrations.CreateModel(
                name="Grant",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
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
                    "db_table": "gateway_grant",
                },
            ),
            migrations.CreateModel(
                name="SignOff",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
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
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="sign_offs",
                            to="approvals.approval",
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
                    "db_table": "gateway_signoff",
                    "ordering": ["party", "group_name"],
                },
            ),
            migrations.AddIndex(
                model_name="approval",
                index=models.Index(
                    condition=models.Q(("status__in", ["pending", "approved"]), ("used_at", None)),
                    fields=["expires_at"],
                    name="approval_unused",
                ),
            ),
            migrations.AddIndex(
                model_name="approval",
                index=models.Index(fields=["status", "id"], name="approval_by_status"),
            ),
            migrations.AddConstraint(
                model_name="grant",
                constraint=models.UniqueConstraint(fields=("agent", "tool"), name="one_grant"),
            ),
        ),
        move_content_types("approval", "signoff", "grant", old_app="gateway", new_app="approvals"),
    ]
