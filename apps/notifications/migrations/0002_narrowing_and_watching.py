import django.contrib.postgres.fields
import django.db.models.deletion
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0008_notifications_move_out"),
        ("notifications", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="session_id",
            field=models.UUIDField(editable=False, null=True),
        ),
        migrations.AddField(
            model_name="webhook",
            name="events",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(
                    choices=[
                        ("approval.requested", "A call waits for approval"),
                        ("tools.changed", "A server's tools have changed"),
                        ("server.down", "A server is not working"),
                        ("server.recovered", "A server is working again"),
                        ("pause.started", "Something was paused"),
                        ("pause.ended", "A pause has ended"),
                    ]
                ),
                blank=True,
                default=list,
                help_text="With none chosen, it gets every event.",
                size=None,
                verbose_name="events",
            ),
        ),
        migrations.CreateModel(
            name="WebhookGroup",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                (
                    "group",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.PROTECT, related_name="+", to="accounts.group"
                    ),
                ),
                ("webhook", models.ForeignKey(on_delete=django.db.models.deletion.CASCADE, to="notifications.webhook")),
            ],
            options={
                "verbose_name": "webhook",
                "verbose_name_plural": "webhooks",
                "default_permissions": (),
            },
        ),
        migrations.AddField(
            model_name="webhook",
            name="groups",
            field=models.ManyToManyField(
                blank=True,
                help_text="With groups, it gets only the approvals that a rule asks of one of them, and other events only if they are chosen.",
                related_name="+",
                through="notifications.WebhookGroup",
                to="accounts.group",
                verbose_name="groups",
            ),
        ),
        migrations.AddConstraint(
            model_name="webhookgroup",
            constraint=models.UniqueConstraint(fields=("webhook", "group"), name="webhook_names_group_once"),
        ),
    ]
