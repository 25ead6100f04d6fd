from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("workspaces", "0004_sandbox"),
    ]

    operations = [
        migrations.AddField(
            model_name="tasktype",
            name="refusals",
            field=models.JSONField(db_default=[], default=list, editable=False),
        ),
    ]
