import itertools
import sys
from unittest import mock

import pytest

from apps.accounts.models import Group
from apps.workspaces import task_claims, task_run
from apps.workspaces.models import TaskType, Workspace
from tests.harness.waiting import NAME_IN_SHELL, guest_is_running

# Starts a grandchild that ignores SIGTERM, prints both process ids, and waits.
LINGER = ["sh", "-c", f"{NAME_IN_SHELL}; (trap '' TERM; exec sleep 300) & echo $(name $$) $(name $!); wait"]


def python(code, *arguments):
    return [sys.executable, "-S", "-c", f"import os, sys\n{code}", *arguments]


def run_ready_tasks():
    """What a worker does on its wake-ups, in this process."""
    # The thread that renews a lease could not see a test's uncommitted rows.
    with mock.patch.object(task_claims, "RENEW_SECONDS", 3600):
        while task := task_claims.claim_next():
            task_run.run(task)


def is_gone(name):
    return not guest_is_running(name.strip())


@pytest.fixture
def workspace(db, tmp_path):
    folder = tmp_path / "研究 lab"
    folder.mkdir()
    workspace = Workspace.objects.create(name="Lab", path=str(folder))
    workspace.groups.add(Group.objects.create(name="lab"))
    return workspace


@pytest.fixture
def workspace_member(workspace, make_user):
    return make_user("mei", groups=workspace.groups.all())


@pytest.fixture
def make_task_type(workspace):
    numbers = itertools.count(1)

    def make(argv=("true",), **fields):
        task_type = TaskType(**{"workspace": workspace, "name": f"job{next(numbers)}", "argv": list(argv)} | fields)
        task_type.full_clean()
        task_type.save()
        return task_type

    return make
