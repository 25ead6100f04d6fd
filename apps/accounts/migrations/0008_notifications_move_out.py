from django.db import migrations

from apps.core.db.moves import state_only


class Migration(migrations.Migration):
    dependencies = [("accounts", "0007_ended_access_and_key_use")]

    operations = [state_only(*map(migrations.DeleteModel, ("Delivery", "Webhook")))]
