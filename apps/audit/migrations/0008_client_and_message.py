from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0007_search_index"),
    ]

    operations = [
        migrations.AddField(
            model_name="callrecord",
            name="client",
            field=models.TextField(blank=True, db_default="", default="", verbose_name="client"),
        ),
        migrations.AddField(
            model_name="callrecord",
            name="client_address",
            field=models.TextField(blank=True, db_default="", default="", verbose_name="client's address"),
        ),
        migrations.AddField(
            model_name="callrecord",
            name="user_message",
            field=models.TextField(blank=True, db_default="", default="", verbose_name="the message that led to it"),
        ),
    ]
