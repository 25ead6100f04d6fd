from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("turns", "0011_images_as_attachments"),
    ]

    operations = [
        migrations.RemoveConstraint(
            model_name="dailyusage",
            name="usage_row_unique",
        ),
        migrations.AddField(
            model_name="dailyusage",
            name="agents_above",
            field=models.JSONField(db_default=[], default=list),
        ),
        migrations.AddIndex(
            model_name="dailyusage",
            index=models.Index(fields=["user_id", "day"], name="usage_of_user"),
        ),
        migrations.AddIndex(
            model_name="dailyusage",
            index=models.Index(fields=["agent_id", "day"], name="usage_of_agent"),
        ),
        migrations.AddIndex(
            model_name="dailyusage",
            index=models.Index(
                condition=models.Q(("agents_above", []), _negated=True), fields=["day"], name="usage_of_sub_agents"
            ),
        ),
        migrations.AddConstraint(
            model_name="dailyusage",
            constraint=models.UniqueConstraint(
                fields=("day", "user_id", "agent_id", "agents_above"), name="usage_row_unique"
            ),
        ),
    ]
