from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("gateway", "0009_receipts_for_approvals")]

    operations = [migrations.RemoveField(model_name="approval", name="retry_key")]
