from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("servers", "0006_sightings"),
    ]

    operations = [
        migrations.AddField(
            model_name="tool",
            name="labels",
            field=models.JSONField(blank=True, db_default=[], default=list, verbose_name="labels"),
        ),
    ]
