from django.db import migrations, models

# pglz takes some 15 ms for each megabyte, on the call's path. Stored values stay as they are.
LZ4 = """
DO $$ BEGIN
    ALTER TABLE audit_callrecord ALTER arguments SET COMPRESSION lz4, ALTER result SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL;
END $$"""


class Migration(migrations.Migration):
    dependencies = [("audit", "0005_receipts")]

    operations = [
        migrations.AddField(
            model_name="callrecord",
            name="kind",
            field=models.CharField(
                choices=[("tool", "Tool"), ("resource", "Resource"), ("prompt", "Prompt")],
                db_default="tool",
                default="tool",
                max_length=10,
                verbose_name="kind",
            ),
        ),
        migrations.AddField(
            model_name="callrecord",
            name="reason_parts",
            field=models.JSONField(blank=True, db_default=[], default=list),
        ),
        migrations.AddField(
            model_name="entry", name="version", field=models.SmallIntegerField(default=1), preserve_default=False
        ),
        migrations.RunSQL([LZ4], migrations.RunSQL.noop),
    ]
