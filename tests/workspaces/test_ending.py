"""What a deactivation, a pause and retention do to tasks."""

from datetime import timedelta
from importlib import import_module

import pytest
from django.db import connection
from django.utils import timezone

from apps.accounts.models import User
from apps.audit.models import CallRecord
from apps.audit.signals import payloads_dropped
from apps.core.errors import Conflict
from apps.pauses.models import Pause
from apps.skills import SkillContext
from apps.workspaces import actions, skills, task_claims, tasks
from apps.workspaces.models import Status, Task
from tests.harness.waiting import wait_for
from tests.workspaces.fixtures import LINGER, is_gone, run_ready_tasks


def stored(*fields):
    return list(Task.objects.order_by("pk").values_list(*fields))


@pytest.mark.parametrize("how", ["deactivation", "deletion"])
def test_a_persons_tasks_end_with_their_access(make_task_type, workspace_member, make_user, how):
    job, colleague = make_task_type(), make_user()
    actions.submit(job, {}, user=workspace_member)
    running = task_claims.claim_next()
    queued = actions.submit(job, {}, user=workspace_member)
    for user in (workspace_member, colleague):
        actions.submit(job, {}, user=user, upstream_ids=[queued.pk])
    actions.submit(job, {}, user=colleague)
    leaver = User.objects.get(pk=workspace_member.pk)
    if how == "deletion":
        leaver.delete()
    else:
        for leaver.is_active in (False, True):
            leaver.save()
    with pytest.raises(Conflict):
        actions.submit(job, {}, user=workspace_member)
    run_ready_tasks()
    assert stored("status", "cancelled_by") == [
        ("running", "Interlock"),
        *[("cancelled", "Interlock")] * 2,
        ("failed", ""),
        ("succeeded", ""),
    ]
    actions.finish(running, Status.CANCELLED)
    assert stored("status", "error")[:3] == [("cancelled", "Its submitter's access ended.")] * 3


def test_a_deactivation_ends_the_processes_of_a_task_that_a_call_submitted(site, tmp_path):
    group = site.create("group", name="leavers")["id"]
    leaver = site.make_user("task-leaver", groups=[group])
    workspace = site.create("workspace", name="Leavers", path=str(tmp_path), groupIds=[group])["id"]
    site.create("task-type", name="linger", workspaceId=workspace, argv=LINGER)
    agent = site.create("agent", name="Leavers", workspaceId=workspace, groupIds=[group])["id"]
    [(tool,)] = site.sql("SELECT id FROM servers_tool WHERE wire_name = 'submit'")
    site.api.put(f"/api/agent/{agent}/skills", json={"toolIds": [tool]}).raise_for_status()
    site.create("policy", agentId=agent, toolName="submit", effect="ALLOW")
    body = {"tool": "submit", "arguments": {"task_type": "linger"}}
    call = site.client_for(leaver.key).post(f"/api/agent/{agent}/call", json=body).json()
    [(task,)] = site.sql("SELECT id FROM workspaces_task WHERE record_id = %s", [call["id"]])
    pids = wait_for(lambda: site.api.get(f"/api/task/{task}/log").json()["text"].split())
    site.api.patch(f"/api/user/{leaver.id}", json={"isActive": False}).raise_for_status()
    wait_for(lambda: site.api.get(f"/api/task/{task}").json()["status"] == "cancelled")
    wait_for(lambda: all(map(is_gone, pids)))
    site.api.delete(f"/api/workspace/{workspace}").raise_for_status()


def test_the_tasks_of_someone_deactivated_or_deleted_earlier_never_start(make_task_type, make_user):
    inactive, deleted = (actions.submit(make_task_type(), {}, user=make_user()) for _ in range(2))
    User.objects.filter(pk=inactive.submitter_id).update(is_active=False)
    Task.objects.filter(pk=deleted.pk).update(submitter=None)
    assert task_claims.claim_next() is None
    tasks.sweep()
    assert stored("status") == [("cancelled",)] * 2


@pytest.mark.parametrize("everything", [False, True])
def test_a_pause_holds_queued_tasks_and_refuses_new_ones(
    make_task_type, workspace_member, make_user, api_as, everything
):
    job = make_task_type()
    for user in (workspace_member, make_user()):
        actions.submit(job, {}, user=user)
    pause = Pause.objects.create(reason="Checking.", user=None if everything else workspace_member)
    refused = api_as(workspace_member).post("/api/task", {"taskTypeId": job.pk})
    assert (refused.status_code, refused.json()["detail"]) == (409, pause.sentence)
    run_ready_tasks()
    assert stored("status") == [("queued",), ("queued" if everything else "succeeded",)]
    pause.delete()
    run_ready_tasks()
    assert stored("status") == [("succeeded",)] * 2


def test_retention_takes_a_tasks_copy_of_the_arguments_once_it_has_ended(make_task_type, workspace_member, client):
    job = make_task_type(["echo", "{text}"])

    def submit(record_id):
        context = SkillContext(workspace_member.pk, 1, workspace_id=job.workspace_id, record_id=record_id)
        return context, skills.submit(context, job.name, {"text": "private"})["taskId"]

    (context, finished), _, _ = submit(1), submit(2), submit(None)
    run_ready_tasks()
    _, queued = submit(3)
    payloads_dropped.send(None, record_ids=[1, 3])
    kept, gone = ({"text": "private"}, ["echo", "private"]), ({}, [])
    assert stored("params", "argv") == [gone, kept, kept, kept]
    run_ready_tasks()
    assert stored("params", "argv") == [gone, kept, kept, gone]
    assert skills.read_task_log(context, queued)["text"] == "private\n"
    assert "Retention" in skills.status(context, finished)["paramsOmitted"]
    client.force_login(workspace_member)
    assert client.get(f"/api/task/{finished}").json()["paramsDropped"] is True
    assert "Retention has dropped" in client.get(f"/tasks/{finished}").text


def test_the_upgrade_finds_the_calls_of_earlier_tasks(make_task_type, workspace_member):
    job = make_task_type(["echo", "{text}"])
    named, dropped, by_hand = (actions.submit(job, {"text": "a"}, user=workspace_member) for _ in range(3))
    run_ready_tasks()
    now, hour = timezone.now(), timedelta(hours=1)
    Task.objects.update(created_at=now)
    Task.objects.filter(pk=dropped.pk).update(created_at=now - hour)
    call = {"server_code": "workspace", "tool_name": "submit", "status": "succeeded", "caller_name": "mei"}
    recent = CallRecord.objects.create(**call, finished_at=now, duration_ms=5, result=f'{{"taskId":{named.pk},"a":1}}')
    old = CallRecord.objects.create(**call, finished_at=now - hour, duration_ms=5, payloads_dropped=True)
    migration = import_module("apps.workspaces.migrations.0003_tasks_of_calls")
    with connection.cursor() as cursor:
        cursor.execute(migration.FIND_CALLS)
        cursor.execute(migration.EMPTY_DROPPED)
    assert stored("pk", "record_id", "params") == [
        (named.pk, recent.pk, {"text": "a"}),
        (dropped.pk, old.pk, {}),
        (by_hand.pk, None, {"text": "a"}),
    ]
