from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("automations", "0001_initial")]

    operations = [migrations.AddField(model_name="run", name="awaited_servers", field=models.JSONField(default=list))]
