from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("servers", "0010_command_in_a_sandbox"),
    ]

    operations = [
        migrations.AddField(
            model_name="mcpserver",
            name="refusals",
            field=models.JSONField(db_default=[], default=list, editable=False),
        ),
    ]
