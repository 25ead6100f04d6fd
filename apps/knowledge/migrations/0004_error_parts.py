from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("knowledge", "0003_terms_per_base")]

    operations = [
        migrations.AddField(
            model_name="document",
            name="error_parts",
            field=models.JSONField(blank=True, db_default=[], default=list, editable=False),
        ),
        migrations.AddField(
            model_name="document",
            name="warning_parts",
            field=models.JSONField(blank=True, db_default=[], default=list, editable=False),
        ),
    ]
