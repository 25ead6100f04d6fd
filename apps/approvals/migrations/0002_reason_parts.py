from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("approvals", "0001_initial"),
    ]

    operations = [
        migrations.AddField(
            model_name="approval",
            name="reason_parts",
            field=models.JSONField(blank=True, db_default=[], default=list),
        ),
    ]
