from django.db import migrations


class Migration(migrations.Migration):
    dependencies = [("gateway", "0007_watch_sign_ins")]

    operations = [
        migrations.RemoveField(model_name="approval", name="approver_group"),
        migrations.RemoveField(model_name="approval", name="approver_group_name"),
    ]
