from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("turns", "0006_sign_in_waits")]

    operations = [
        migrations.AddField(
            model_name="turn",
            name="halt_parts",
            field=models.JSONField(blank=True, db_default=[], default=list),
        ),
    ]
