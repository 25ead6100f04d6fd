import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models
from django.db.models.functions import Coalesce

# Whether a rule that asked was a guardrail is not known any more, so its approval is only given once.
GRANTABLE = "UPDATE gateway_approval SET is_grantable = true WHERE status = 'pending' AND cause = 'default'"


class Migration(migrations.Migration):
    dependencies = [("approvals", "0002_reason_parts"), migrations.swappable_dependency(settings.AUTH_USER_MODEL)]

    operations = [
        migrations.AlterModelOptions("signoff", {"ordering": ["party", "group_name", "pk"]}),
        migrations.AddField("approval", "grant_id", models.BigIntegerField(null=True)),
        migrations.AddField("approval", "is_grantable", models.BooleanField(db_default=False, default=False)),
        migrations.AddField("approval", "workspace_id", models.BigIntegerField(null=True)),
        migrations.AddField("grant", "expires_at", models.DateTimeField(null=True, verbose_name="expires")),
        migrations.AddField("grant", "session_id", models.UUIDField(null=True, verbose_name="session")),
        migrations.AddField(
            "grant",
            "user",
            models.ForeignKey(
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="user",
            ),
        ),
        migrations.RemoveConstraint("grant", "one_grant"),
        migrations.AddConstraint(
            "grant",
            models.UniqueConstraint(
                models.F("agent"),
                models.F("tool"),
                Coalesce("user", 0),
                Coalesce("session_id", uuid.UUID(int=0)),
                name="one_grant",
            ),
        ),
        migrations.RunSQL([GRANTABLE], migrations.RunSQL.noop),
    ]
