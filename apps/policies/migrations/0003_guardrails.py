import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("accounts", "0006_mappings_outlive_groups"),
        ("agents", "0003_default_call_limit"),
        ("policies", "0002_help_texts_and_group_mentions"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="policy",
            name="author",
            field=models.ForeignKey(
                blank=True,
                editable=False,
                null=True,
                on_delete=django.db.models.deletion.SET_NULL,
                related_name="+",
                to=settings.AUTH_USER_MODEL,
                verbose_name="author",
            ),
        ),
        migrations.AddField(
            model_name="policy",
            name="guardrail",
            field=models.BooleanField(
                db_default=False,
                default=False,
                help_text="It applies whatever other rules say, and only its author or a superuser can change it.",
                verbose_name="guardrail",
            ),
        ),
        migrations.AlterField(
            model_name="policy",
            name="agent",
            field=models.ForeignKey(
                blank=True,
                help_text="A rule for one agent outranks the rules for all agents, but no guardrail.",
                null=True,
                on_delete=django.db.models.deletion.CASCADE,
                related_name="policies",
                to="agents.agent",
                verbose_name="agent",
            ),
        ),
        migrations.AddConstraint(
            model_name="policy",
            constraint=models.CheckConstraint(
                condition=models.Q(("effect", "ALLOW"), ("guardrail", True), _negated=True),
                name="guardrail_never_allows",
            ),
        ),
    ]
