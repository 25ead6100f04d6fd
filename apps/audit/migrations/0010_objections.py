from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0009_changes_and_evidence"),
    ]

    operations = [
        migrations.AddField(
            model_name="callrecord",
            name="objections",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
    ]
