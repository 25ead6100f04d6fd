"""The app `accounts` made these tables."""

import django.contrib.postgres.fields
import django.core.validators
import django.db.models.deletion
import django.utils.timezone
from django.db import migrations, models

import apps.core.fields
import apps.core.http
from apps.core.db.moves import move_content_types, state_only


class Migration(migrations.Migration):
    initial = True

    dependencies = [("accounts", "0008_notifications_move_out"), ("contenttypes", "0002_remove_content_type_name")]

    operations = [
        state_only(
            migrations.CreateModel(
                name="Webhook",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="created")),
                    ("updated_at", models.DateTimeField(auto_now=True, verbose_name="updated")),
                    ("name", models.CharField(max_length=150, unique=True, verbose_name="name")),
                    (
                        "url",
                        apps.core.fields.EncryptedTextField(
                            help_text="A Slack incoming webhook, or any address that accepts a JSON POST.",
                            validators=[apps.core.http.check_endpoint],
                            verbose_name="address",
                        ),
                    ),
                    (
                        "secret",
                        apps.core.fields.EncryptedTextField(
                            blank=True,
                            help_text="At least 16 characters. Left empty on a new webhook, one is made and shown once.",
                            validators=[django.core.validators.MinLengthValidator(16)],
                            verbose_name="signing secret",
                        ),
                    ),
                    ("enabled", models.BooleanField(default=True, verbose_name="enabled")),
                ],
                options={
                    "verbose_name": "webhook",
                    "verbose_name_plural": "webhooks",
                    "db_table": "accounts_webhook",
                },
            ),
            migrations.CreateModel(
                name="Delivery",
                fields=[
                    (
                        "id",
                        models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID"),
                    ),
                    ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="time")),
                    ("email", models.EmailField(blank=True, max_length=254, verbose_name="email")),
                    (
                        "user_ids",
                        django.contrib.postgres.fields.ArrayField(
                            base_field=models.BigIntegerField(), default=list, editable=False, size=None
                        ),
                    ),
                    ("event", models.TextField(verbose_name="event")),
                    ("title", models.TextField(verbose_name="title")),
                    ("text", models.TextField(verbose_name="text")),
                    ("link", models.TextField(verbose_name="link")),
                    (
                        "status",
                        models.CharField(
                            choices=[
                                ("pending", "Waiting"),
                                ("sent", "Sent"),
                                ("failed", "Failed"),
                                ("withdrawn", "Withdrawn"),
                            ],
                            default="pending",
                            max_length=10,
                            verbose_name="status",
                        ),
                    ),
                    ("attempts", models.PositiveSmallIntegerField(default=0, verbose_name="attempts")),
                    ("due_at", models.DateTimeField(default=django.utils.timezone.now)),
                    ("error", models.TextField(blank=True, verbose_name="last error")),
                    (
                        "webhook",
                        models.ForeignKey(
                            null=True,
                            on_delete=django.db.models.deletion.CASCADE,
                            related_name="+",
                            to="notifications.webhook",
                            verbose_name="webhook",
                        ),
                    ),
                ],
                options={
                    "verbose_name": "notification",
                    "verbose_name_plural": "notifications",
                    "db_table": "accounts_delivery",
                    "indexes": [
                        models.Index(condition=models.Q(("status", "pending")), fields=["due_at"], name="delivery_due")
                    ],
                },
            ),
        ),
        move_content_types("webhook", "delivery", old_app="accounts", new_app="notifications"),
    ]
