from django.db import migrations

from apps.core.db.moves import state_only


class Migration(migrations.Migration):
    dependencies = [("gateway", "0010_receipts_replace_retry_keys")]

    operations = [state_only(*map(migrations.DeleteModel, ("Grant", "SignOff", "Approval")))]
