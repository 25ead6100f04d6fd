import django.contrib.postgres.fields
from django.db import migrations, models

NAME_READERS = """
UPDATE accounts_delivery AS delivery SET user_ids = ARRAY(SELECT id FROM accounts_user WHERE email = delivery.email)
WHERE status = 'pending' AND email <> ''
"""


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0006_mappings_outlive_groups"),
    ]

    operations = [
        migrations.AddField(
            model_name="delivery",
            name="user_ids",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.BigIntegerField(), default=list, editable=False, size=None
            ),
        ),
        migrations.AddField(
            model_name="key",
            name="last_used_at",
            field=models.DateTimeField(editable=False, null=True, verbose_name="last used"),
        ),
        migrations.AddField(
            model_name="user",
            name="access_ended_at",
            field=models.DateTimeField(editable=False, null=True),
        ),
        migrations.AlterField(
            model_name="delivery",
            name="status",
            field=models.CharField(
                choices=[("pending", "Waiting"), ("sent", "Sent"), ("failed", "Failed"), ("withdrawn", "Withdrawn")],
                default="pending",
                max_length=10,
                verbose_name="status",
            ),
        ),
        migrations.AlterField(
            model_name="user",
            name="is_active",
            field=models.BooleanField(
                default=True,
                help_text="Switching this off signs the person out, revokes their keys and links, and ends their "
                "turns, tasks and requests for approval. Switching it on again brings none of those back.",
                verbose_name="active",
            ),
        ),
        migrations.RunSQL([NAME_READERS], migrations.RunSQL.noop),
    ]
