from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0012_questions"),
    ]

    operations = [
        migrations.AddField(
            model_name="callrecord",
            name="parent_call_id",
            field=models.UUIDField(db_default=None, null=True, verbose_name="asked by call"),
        ),
        migrations.AddIndex(
            model_name="callrecord",
            index=models.Index(
                condition=models.Q(("parent_call_id__isnull", False)), fields=["parent_call_id"], name="call_by_parent"
            ),
        ),
    ]
