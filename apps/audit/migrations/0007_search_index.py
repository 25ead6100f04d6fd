from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [("audit", "0006_kinds_and_seal_versions")]

    operations = [
        migrations.CreateModel(
            name="Segment",
            fields=[
                ("start", models.BigIntegerField(primary_key=True, serialize=False)),
                ("stop", models.BigIntegerField()),
                ("level", models.SmallIntegerField()),
                ("block_starts", models.BinaryField()),
                ("signatures", models.BinaryField()),
            ],
        ),
        migrations.RunSQL(
            [
                "ALTER TABLE audit_segment ALTER signatures SET STORAGE EXTERNAL, ALTER block_starts SET STORAGE EXTERNAL"
            ],
            migrations.RunSQL.noop,
        ),
        # Every call paid for it, and `call_by_status` finds the few running calls as well.
        migrations.RemoveIndex(model_name="callrecord", name="call_running"),
    ]
