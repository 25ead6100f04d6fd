import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("turns", "0012_usage_for_budgets"),
    ]

    operations = [
        migrations.CreateModel(
            name="SubagentWait",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("call_id", models.UUIDField(unique=True, verbose_name="call id")),
                ("session_id", models.UUIDField(null=True, verbose_name="session")),
                ("turn_id", models.UUIDField(db_index=True, null=True, verbose_name="turn")),
                ("requester_id", models.BigIntegerField(db_index=True)),
                ("status", models.CharField(default="pending", max_length=10, verbose_name="status")),
                ("created_at", models.DateTimeField(default=django.utils.timezone.now, verbose_name="asked")),
                ("expires_at", models.DateTimeField(verbose_name="expires")),
                ("closed_at", models.DateTimeField(null=True, verbose_name="closed")),
                ("root_turn_id", models.UUIDField(db_index=True)),
                ("holds", models.JSONField(default=list)),
                ("held_for", models.CharField(max_length=10, null=True)),
                ("relayed_seq", models.PositiveIntegerField(default=0)),
                (
                    "child",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE, related_name="ask", to="turns.session"
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(
                        condition=models.Q(("status", "pending")), fields=["requester_id"], name="subagent_at_work"
                    )
                ],
            },
        ),
    ]
