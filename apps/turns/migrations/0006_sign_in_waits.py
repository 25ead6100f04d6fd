import django.utils.timezone
from django.db import migrations, models

# A turn that was waiting for a sign-in takes its call to the gateway again, and then waits in the new way.
WAKE = "UPDATE turns_turn SET due_at = now() WHERE sign_in_deadline IS NOT NULL"


class Migration(migrations.Migration):
    dependencies = [
        ("turns", "0005_link_forks"),
    ]

    operations = [
        migrations.CreateModel(
            name="SignInWait",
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
                ("server_id", models.BigIntegerField()),
            ],
            options={
                "default_permissions": (),
            },
        ),
        migrations.RunSQL([WAKE], migrations.RunSQL.noop),
        migrations.RemoveField(
            model_name="turn",
            name="sign_in_deadline",
        ),
    ]
