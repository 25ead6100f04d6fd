import django.core.validators
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("policies", "0003_guardrails"),
    ]

    operations = [
        migrations.AddField(
            model_name="policy",
            name="approvals_needed",
            field=models.PositiveSmallIntegerField(
                db_default=1,
                default=1,
                help_text="How many different people must approve.",
                validators=[django.core.validators.MinValueValidator(1), django.core.validators.MaxValueValidator(10)],
                verbose_name="approvals needed",
            ),
        ),
        migrations.AddField(
            model_name="policy",
            name="quota",
            field=models.JSONField(
                blank=True,
                help_text="With a quota, the rule applies only to a call that would take a total past its maximum.",
                null=True,
                verbose_name="quota",
            ),
        ),
    ]
