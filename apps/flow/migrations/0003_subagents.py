from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("flow", "0002_links"),
    ]

    operations = [
        migrations.AlterField(
            model_name="mark",
            name="kind",
            field=models.TextField(
                choices=[
                    ("label", "Label"),
                    ("whole", "Whole"),
                    ("field", "Field"),
                    ("approved", "Approved"),
                    ("written", "Written"),
                    ("link", "Link"),
                    ("relayed", "Relayed"),
                ]
            ),
        ),
    ]
