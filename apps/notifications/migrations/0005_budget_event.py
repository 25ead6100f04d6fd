import django.contrib.postgres.fields
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("notifications", "0004_automation_events"),
    ]

    operations = [
        migrations.AlterField(
            model_name="webhook",
            name="events",
            field=django.contrib.postgres.fields.ArrayField(
                base_field=models.TextField(
                    choices=[
                        ("approval.requested", "A call waits for approval"),
                        ("tools.changed", "A server's tools have changed"),
                        ("server.down", "A server is not working"),
                        ("server.recovered", "A server is working again"),
                        ("pause.started", "Something was paused"),
                        ("pause.ended", "A pause has ended"),
                        ("automation.failed", "An automation's run failed or could not start"),
                        ("automation.disabled", "An automation switched itself off"),
                        ("budget.nearly_used", "A budget is nearly used up"),
                    ]
                ),
                blank=True,
                default=list,
                help_text="With none chosen, it gets every event.",
                size=None,
                verbose_name="events",
            ),
        ),
    ]
