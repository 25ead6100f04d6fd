from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("providers", "0002_thinking_prices_and_status")]

    operations = [
        migrations.AddField(
            model_name="modelcard",
            name="error_parts",
            field=models.JSONField(blank=True, db_default=[], default=list, editable=False),
        ),
    ]
