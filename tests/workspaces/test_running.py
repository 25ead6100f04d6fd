import hashlib
import json
import shutil
import threading
from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from apps.core.net.redis import sync_client
from apps.workspaces import actions, task_claims, task_run, tasks
from apps.workspaces.models import Task
from tests.harness.waiting import NAME_IN_SHELL, wait_for
from tests.workspaces.fixtures import LINGER, is_gone, python, run_ready_tasks


@pytest.fixture
def submit(make_task_type, workspace_member):
    def submit(argv=("true",), params=None, after=(), **fields):
        ids = [task.pk for task in after]
        return actions.submit(make_task_type(argv, **fields), params or {}, user=workspace_member, upstream_ids=ids)

    return submit


def ended(task):
    run_ready_tasks()
    task.refresh_from_db()
    return task


def log_of(task):
    return task.read_log(offset=0, limit=1 << 20).text


def test_a_task_runs_in_its_own_folder_with_a_minimal_environment(submit, workspace, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-private")
    code = "import json; print(json.dumps([os.getcwd(), sys.argv[1], [*os.environ]]))"
    code += "; open('结果.txt', 'w').write('hi')"
    task = ended(submit(python(code, "{text}"), {"text": "a b; $HOME"}, artifacts=["*.txt"]))
    folder, argument, variables = json.loads(log_of(task))
    assert (task.status, task.exit_code) == ("succeeded", 0)
    assert (folder, argument) == (f"{workspace.path}/{task.folder}", "a b; $HOME")
    assert not {"ANTHROPIC_API_KEY", "INTERLOCK_HOME", "DJANGO_SETTINGS_MODULE"} & set(variables)
    assert task.artifacts == [{"name": "结果.txt", "size": 2, "sha256": hashlib.sha256(b"hi").hexdigest()}]


@pytest.mark.parametrize(
    ("argv", "failure", "exit_code", "words"),
    [
        (["no-such-program"], "submission", None, "No such file or directory: no-such-program"),
        (["sh", "-c", "exit 3"], "run", 3, "code 3"),
        (["sh", "-c", "kill -9 $$"], "run", -9, "signal 9"),
        (["true"], "missing_artifact", 0, "did not write out.csv"),
    ],
)
def test_the_record_tells_failures_apart(submit, argv, failure, exit_code, words):
    task = ended(submit(argv, artifacts=["out.csv"]))
    assert (task.status, task.failure, task.exit_code) == ("failed", failure, exit_code)
    assert words in task.error


def test_a_vanished_workspace_is_a_failed_submission(submit, workspace):
    task = submit()
    shutil.rmtree(workspace.path)
    assert (ended(task).failure, log_of(task)) == ("submission", "")


def test_a_link_that_leaves_the_workspace_is_no_artifact(submit, tmp_path):
    (tmp_path / "secret").write_text("outside")
    task = ended(submit(["ln", "-s", str(tmp_path / "secret"), "out"], artifacts=["out"]))
    assert (task.failure, task.artifacts) == ("missing_artifact", [])


def test_a_timeout_ends_the_whole_process_group(submit):
    task = ended(submit(LINGER, timeout_seconds=1))
    assert task.failure == "timeout"
    leader, grandchild = log_of(task).split()
    wait_for(lambda: is_gone(leader) and is_gone(grandchild))


@pytest.mark.parametrize(
    ("drain", "sleep", "outcome"), [(60, "0.4", ("succeeded", "")), (0, "300", ("failed", "worker_lost"))]
)
def test_a_stopping_worker_gives_a_running_task_some_time(submit, monkeypatch, settings, drain, sleep, outcome):
    settings.INTERLOCK_TASK_DRAIN_SECONDS = drain
    monkeypatch.setattr(task_run, "PULSE_SECONDS", 0.02)
    monkeypatch.setattr(task_run.worker_stopping, "is_set", lambda: True)
    task = ended(submit(["sleep", sleep]))
    assert (task.status, task.failure) == outcome


def test_a_background_process_ends_with_its_task(submit):
    task = ended(submit(["sh", "-c", f"{NAME_IN_SHELL}; setsid sleep 300 & name $!"]))
    assert task.status == "succeeded"
    wait_for(lambda: is_gone(log_of(task)))


@pytest.mark.parametrize("lines", [700, 300_000])
def test_a_long_log_keeps_its_beginning_and_end(submit, lines):
    log = log_of(ended(submit(["seq", str(lines)], max_log_bytes=3000)))
    assert len(log) <= 3000
    assert log.startswith("1\n2\n")
    assert log.endswith(f"\n{lines}\n")
    assert ("left out" in log) == (lines > 700)


def test_a_task_waits_for_all_its_upstream_tasks_and_reads_their_files(submit):
    first, second = submit(["sh", "-c", "echo a > f"]), submit(["sh", "-c", "echo b > f"])
    last = submit(["sh", "-c", "for d in $INTERLOCK_TASK_UPSTREAM; do cat $d/f; done"], after=[first, second])
    assert set(Task.objects.ready()) == {first, second}
    assert log_of(ended(last)) == "a\nb\n"


def test_a_failure_runs_down_the_chain_and_reaches_later_submissions(submit):
    broken = submit(["false"])
    middle = submit(after=[broken, submit()])
    last = ended(submit(after=[middle]))
    assert (last.status, last.failure, last.started_at) == ("failed", "upstream", None)
    assert f"task {middle.pk} " in last.error
    assert submit(after=[broken]).failure == "upstream"


def test_cancelling_a_queued_task_fails_those_that_wait_for_it(submit, workspace_member):
    first = submit()
    second = submit(after=[first])
    assert actions.cancel(first, user=workspace_member).status == "cancelled"
    assert "was cancelled" in ended(second).error
    assert ended(first).started_at is None


def test_editing_a_type_does_not_change_a_task_already_submitted(submit):
    task = submit(["echo", "old"])
    task.task_type.delete()
    assert log_of(ended(task)) == "old\n"


def test_a_lapsed_lease_fails_the_task_on_second_sight_and_it_never_runs_again(submit):
    task = submit()
    claimed = task_claims.claim_next()
    statuses = []
    for _ in range(2):
        Task.objects.update(lease_until=timezone.now() - timedelta(hours=1))
        tasks.sweep()
        statuses.append(Task.objects.get().status)
    actions.finish(claimed, "succeeded")
    assert statuses == ["running", "failed"]
    assert (ended(task).status, task.failure) == ("failed", "worker_lost")


@pytest.mark.django_db(transaction=True)
def test_the_sweep_replaces_a_lost_wake_up_without_piling_up_more(submit):
    submit()
    sync_client().delete(actions.QUEUE)
    tasks.sweep()
    tasks.sweep()
    assert sync_client().llen(actions.QUEUE) == 1


@pytest.mark.django_db(transaction=True)
def test_a_lease_is_renewed_again_after_its_connection_is_cut(submit, monkeypatch):
    monkeypatch.setattr(task_claims, "RENEW_SECONDS", 0.02)
    submit()
    with task_claims.holding(task_claims.claim_next()) as unwanted, connection.cursor() as cursor:
        for _ in range(2):
            Task.objects.update(lease_doubted=True, lease_until=timezone.now())
            wait_for(Task.objects.filter(lease_doubted=False).exists)
            cursor.execute(
                "SELECT count(pg_terminate_backend(pid)) FROM pg_stat_activity "
                "WHERE pid <> pg_backend_pid() AND datname = current_database() "
                "AND backend_start > (SELECT started_at FROM workspaces_task)"
            )
            assert cursor.fetchone()[0] >= 1
        assert not unwanted.is_set()


@pytest.mark.django_db(transaction=True)
def test_workers_that_race_run_each_task_once(submit, workspace):
    for _ in range(6):
        submit(["sh", "-c", "echo $INTERLOCK_TASK_ID >> ../../ledger"])

    def work():
        for _ in range(6):
            tasks.run_next()
        connection.close()

    workers = [threading.Thread(target=work) for _ in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    ran = sorted(map(int, (workspace.root() / "ledger").read_text().split()))
    assert ran == sorted(Task.objects.filter(status="succeeded").values_list("pk", flat=True))
    assert len(ran) == 6
