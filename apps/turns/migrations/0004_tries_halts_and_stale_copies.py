from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("turns", "0003_count_writes"),
    ]

    operations = [
        migrations.CreateModel(
            name="StaleCopy",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("turn_id", models.UUIDField()),
            ],
        ),
        migrations.AddField(
            model_name="turn",
            name="copy_of",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="turn",
            name="first_try",
            field=models.UUIDField(null=True),
        ),
        migrations.AddField(
            model_name="turn",
            name="halt_reason",
            field=models.TextField(blank=True, db_default="", default=""),
        ),
        migrations.AlterField(
            model_name="message",
            name="role",
            field=models.CharField(
                choices=[
                    ("user", "User"),
                    ("assistant", "Assistant"),
                    ("tool", "Tool"),
                    ("step", "Step"),
                    ("summary", "Summary"),
                    ("retry", "Retry"),
                ],
                max_length=10,
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(
                condition=models.Q(("first_try__isnull", False)), fields=["first_try"], name="turn_tries"
            ),
        ),
        migrations.AddIndex(
            model_name="turn",
            index=models.Index(condition=models.Q(("copy_of__isnull", False)), fields=["copy_of"], name="turn_copies"),
        ),
    ]
