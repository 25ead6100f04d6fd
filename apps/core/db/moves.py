"""For migrations: a model goes to another app, and its table stays as it is."""

from typing import Any

from django.db import migrations
from django.db.migrations.operations.base import Operation


def state_only(*operations: Operation) -> migrations.SeparateDatabaseAndState:
    return migrations.SeparateDatabaseAndState(state_operations=operations)


def move_content_types(*models: str, old_app: str, new_app: str) -> migrations.RunPython:
    """Permissions and the configuration's history point at a model's content type, so they move with it."""

    def relabel(before: str, after: str) -> Any:
        def run(apps: Any, schema_editor: Any) -> None:
            content_types = apps.get_model("contenttypes", "ContentType").objects
            content_types.filter(app_label=before, model__in=models).update(app_label=after)

        return run

    return migrations.RunPython(relabel(old_app, new_app), relabel(new_app, old_app))
