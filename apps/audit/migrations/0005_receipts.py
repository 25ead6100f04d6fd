from django.db import migrations, models

# Django would add a second index on a text key, for searches that nobody makes.
CREATE = """
CREATE TABLE audit_receipt (name text COLLATE "C" PRIMARY KEY, call_id uuid NOT NULL, taken_at timestamptz)"""


class Migration(migrations.Migration):
    dependencies = [("audit", "0004_vacuum_often")]

    operations = [
        migrations.RunSQL(
            [CREATE],
            ["DROP TABLE audit_receipt"],
            state_operations=[
                migrations.CreateModel(
                    name="Receipt",
                    fields=[
                        ("name", models.TextField(primary_key=True, serialize=False)),
                        ("call_id", models.UUIDField()),
                        ("taken_at", models.DateTimeField(null=True)),
                    ],
                )
            ],
        )
    ]
