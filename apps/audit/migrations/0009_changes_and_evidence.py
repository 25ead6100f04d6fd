from django.db import migrations, models

# A trigger, so that no change is stored without its place in the queue. The history so far joins the queue too.
QUEUE = """
CREATE FUNCTION audit_queue_changes() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit_unsealedchange SELECT id FROM added ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;

CREATE TRIGGER queue_changes AFTER INSERT ON auditlog_logentry
REFERENCING NEW TABLE AS added EXECUTE FUNCTION audit_queue_changes();

INSERT INTO audit_unsealedchange SELECT id FROM auditlog_logentry;
"""


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0008_client_and_message"),
    ]

    operations = [
        migrations.CreateModel(
            name="UnsealedChange",
            fields=[
                ("change_id", models.BigIntegerField(primary_key=True, serialize=False)),
            ],
        ),
        migrations.AddField(
            model_name="entry",
            name="change_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddField(
            model_name="entry",
            name="dropped_hash",
            field=models.CharField(blank=True, db_default="", default="", max_length=64),
        ),
        migrations.AlterField(
            model_name="entry",
            name="kind",
            field=models.CharField(
                choices=[
                    ("call", "Call"),
                    ("note", "Note"),
                    ("settlement", "Settlement"),
                    ("retention", "Retention"),
                    ("change", "Change"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddIndex(
            model_name="callrecord",
            index=models.Index(
                condition=models.Q(("sequence__isnull", False)), fields=["caller_id", "sequence"], name="call_in_feed"
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                condition=models.Q(("change_id__isnull", False)), fields=["change_id"], name="entry_of_change"
            ),
        ),
        migrations.AddIndex(
            model_name="entry",
            index=models.Index(
                condition=models.Q(("kind__in", ("note", "settlement"))), fields=["sequence"], name="entry_remarks"
            ),
        ),
        migrations.RunSQL([QUEUE], "DROP FUNCTION audit_queue_changes CASCADE"),
    ]
