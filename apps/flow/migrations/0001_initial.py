from django.db import migrations, models

# A busy key leaves the same marks again and again, so one that is under a minute old serves for them.
CREATE = """
CREATE FUNCTION flow_leave(calls json) RETURNS void LANGUAGE plpgsql VOLATILE STRICT AS $$
BEGIN
    INSERT INTO flow_mark (owner, tool, kind, digest, name, marked_at, expires_at)
    SELECT owner, tool, kind, digest, name, statement_timestamp(), statement_timestamp() + span
    FROM (
        SELECT DISTINCT owner, tool, span, mark ->> 0 AS kind, mark ->> 1 AS digest, mark ->> 2 AS name
        FROM json_to_recordset(calls) AS call (owner uuid, tool text, span interval, marks json),
            json_array_elements(call.marks) AS mark
    ) AS new
    WHERE (
        SELECT true FROM flow_mark old
        WHERE old.owner = new.owner AND old.digest = new.digest
            AND old.marked_at > statement_timestamp() - interval '1 minute'
            AND (old.kind, old.tool, old.name) = (new.kind, new.tool, new.name)
        LIMIT 1
    ) IS NULL;
END $$;
"""


class Migration(migrations.Migration):
    initial = True

    operations = [
        migrations.CreateModel(
            name="Mark",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("owner", models.UUIDField()),
                ("digest", models.TextField(blank=True)),
                (
                    "kind",
                    models.TextField(
                        choices=[
                            ("label", "Label"),
                            ("whole", "Whole"),
                            ("field", "Field"),
                            ("approved", "Approved"),
                            ("written", "Written"),
                        ]
                    ),
                ),
                ("tool", models.TextField()),
                ("name", models.TextField(blank=True)),
                ("marked_at", models.DateTimeField()),
                ("expires_at", models.DateTimeField(null=True)),
            ],
            options={
                "default_permissions": (),
                "indexes": [
                    models.Index(fields=["owner", "digest", "marked_at"], name="mark_of_owner"),
                    models.Index(
                        condition=models.Q(("expires_at__isnull", False)), fields=["expires_at"], name="mark_expiring"
                    ),
                ],
            },
        ),
        migrations.RunSQL([CREATE], ["DROP FUNCTION flow_leave"]),
    ]
