"""What beat runs. Each job is safe to miss or repeat, and expires rather than piling up while no worker listens."""

from typing import Any

import environ

LEASE_SECONDS = environ.Env().float("INTERLOCK_LEASE_SECONDS", 15)

SECONDS_BETWEEN_RUNS: dict[str, float] = {
    "apps.accounts.tasks.tidy": 3600,
    "apps.mcp_endpoint.oauth.tasks.tidy": 3600,
    "apps.notifications.tasks.retry_deliveries": 30,
    "apps.notifications.tasks.tidy": 3600,
    "apps.sandbox.tasks.tidy": 3600,
    "apps.attachments.tasks.tidy": 3600,
    "apps.policies.tasks.tidy": 3600,
    "apps.audit.tasks.apply_retention": 3600,
    "apps.audit.tasks.seal": 5,
    "apps.servers.tasks.check_due_servers": 10,
    "apps.workspaces.tasks.sweep": 3,
    "apps.knowledge.tasks.index_documents": 15,
    "apps.gateway.tasks.sweep": 5,
    "apps.automations.tasks.sweep": 2,
    "apps.automations.tasks.tidy": 3600,
    "apps.turns.tasks.remove_stale_copies": 60,
    "apps.turns.budgets.tasks.send_notices": 30,
}

CELERY_TASK_ROUTES = {"apps.knowledge.tasks.*": {"queue": "tasks"}}

CELERY_BEAT_SCHEDULE: dict[str, dict[str, Any]] = {
    task: {"task": task, "schedule": seconds, "options": {"expires": max(seconds, 10)}}
    for task, seconds in SECONDS_BETWEEN_RUNS.items()
}
