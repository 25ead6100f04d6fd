from django.conf import settings
from django.db import migrations, models

# A task was made while its call ran, by the same person, and the call's result names it unless that is dropped.
FIND_CALLS = r"""
UPDATE workspaces_task AS task SET record_id = call.id, params_dropped = call.payloads_dropped
FROM audit_callrecord AS call
WHERE call.server_code = 'workspace' AND call.tool_name = 'submit' AND call.status = 'succeeded'
    AND call.caller_name = task.submitter_name AND call.session_id IS NOT DISTINCT FROM task.session_id
    AND task.created_at BETWEEN call.finished_at - (call.duration_ms + 1) * interval '1 ms' AND call.finished_at
    AND (call.payloads_dropped OR call.result ~ ('taskId\\?": ?' || task.id || '\M'))
"""
EMPTY_DROPPED = """
UPDATE workspaces_task SET params = '{}', argv = '[]' WHERE params_dropped AND status NOT IN ('queued', 'running')
"""


class Migration(migrations.Migration):
    dependencies = [
        ("audit", "0004_vacuum_often"),
        ("workspaces", "0002_task_types_and_tasks"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.AddField(
            model_name="task",
            name="idempotency_key",
            field=models.CharField(blank=True, db_default="", default="", max_length=200),
        ),
        migrations.AddField(
            model_name="task",
            name="params_dropped",
            field=models.BooleanField(db_default=False, default=False),
        ),
        migrations.AddField(
            model_name="task",
            name="record_id",
            field=models.BigIntegerField(null=True),
        ),
        migrations.AddIndex(
            model_name="task",
            index=models.Index(
                condition=models.Q(("record_id__isnull", False)), fields=["record_id"], name="task_of_call"
            ),
        ),
        migrations.AddConstraint(
            model_name="task",
            constraint=models.UniqueConstraint(
                condition=models.Q(("idempotency_key", ""), _negated=True),
                fields=("submitter", "idempotency_key"),
                name="task_sent_once",
            ),
        ),
        migrations.RunSQL([FIND_CALLS, EMPTY_DROPPED], migrations.RunSQL.noop),
    ]
