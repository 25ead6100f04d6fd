import pytest
from django.conf import settings
from django.db import connection
from django.test.utils import CaptureQueriesContext

from apps.skills import SkillContext
from apps.workspaces import actions, skills
from apps.workspaces.models import Task, TaskType, Workspace
from tests.workspaces.fixtures import run_ready_tasks


@pytest.fixture
def member(api_as, workspace_member):
    return api_as(workspace_member)


@pytest.fixture
def superuser(api_as, make_user):
    return api_as(make_user(is_superuser=True))


@pytest.fixture
def task(make_task_type, workspace_member):
    return actions.submit(make_task_type(["sh", "-c", "echo hello | tee out.html"]), {}, user=workspace_member)


def test_only_a_superuser_registers_workspaces_and_task_types(superuser, api_as, make_user, workspace, tmp_path):
    operator = api_as(make_user(is_operator=True))
    for path, body in [
        ("/api/workspace", {"name": "Data", "path": str(tmp_path)}),
        ("/api/task-type", {"name": "greet", "workspaceId": workspace.pk, "argv": ["echo", " ", "{who}"]}),
    ]:
        assert operator.post(path, body).status_code == 403
        created = superuser.post(path, body).json()
        assert created.items() >= body.items()
        assert operator.patch(f"{path}/{created['id']}", {"name": "x"}).status_code == 403


@pytest.mark.parametrize("path", ["relative", "/no/such/folder", "/", str(settings.HOME.path), "/a\0b"], ids=range(5))
def test_an_unfit_directory_is_refused(superuser, path):
    response = superuser.post("/api/workspace", {"name": "x", "path": path})
    assert (response.status_code, list(response.json())) == (400, ["path"])


@pytest.mark.parametrize(
    "wrong",
    [
        {"argv": []},
        {"argv": "echo hi"},
        {"argv": ["{program}"]},
        {"paramsSchema": {"properties": 3}},
        {"paramsSchema": {"$schema": {}}},
        {"paramsSchema": [1]},
        {"artifacts": ["../x"]},
        {"timeoutSeconds": 0},
    ],
    ids=str,
)
def test_a_bad_task_type_is_refused_by_field(superuser, workspace, wrong):
    response = superuser.post("/api/task-type", {"name": "x", "workspaceId": workspace.pk, "argv": ["true"]} | wrong)
    assert (response.status_code, list(response.json())) == (400, list(wrong))


def test_a_member_submits_and_reads_a_task(member, make_task_type, task):
    body = {"taskTypeId": make_task_type(["echo", "{my_text}"]).pk, "params": {"my_text": "hi"}}
    created = member.post("/api/task", body | {"upstreamIds": [task.pk]})
    assert (created.status_code, created.json()["status"]) == (201, "queued")
    run_ready_tasks()
    path = f"/api/task/{created.json()['id']}"
    expected = body | {"upstreamIds": [task.pk], "status": "succeeded", "failure": None, "submitterName": "mei"}
    assert member.get(path).json().items() >= expected.items()
    log = member.get(f"{path}/log?offset=1").json()
    assert log == {"text": "i\n", "offset": 1, "nextOffset": 3, "size": 3, "finished": True}
    assert member.post(f"{path}/cancel").status_code == 409


@pytest.mark.parametrize(
    "wrong",
    [
        {"params": {}},
        {"params": {"x": "-rf"}},
        {"params": {"x": "\0"}},
        {"upstreamIds": [10**30]},
        {"taskTypeId": 10**30},
    ],
    ids=range(5),
)
def test_a_bad_submission_leaves_no_task(member, make_task_type, wrong):
    body = {"taskTypeId": make_task_type(["echo", "{x}"]).pk, "params": {"x": "a"}}
    response = member.post("/api/task", body | wrong)
    assert (response.status_code, list(response.json())) == (400, list(wrong))
    assert not Task.objects.exists()


def test_a_repeated_submission_makes_one_task(member, superuser, make_task_type):
    body = {"taskTypeId": make_task_type(["echo", "{x}"]).pk, "params": {"x": "a"}, "idempotencyKey": "once"}
    first, again, of_another = (api.post("/api/task", body).json()["id"] for api in (member, member, superuser))
    assert first == again != of_another
    assert member.post("/api/task", body | {"params": {"x": "b"}}).status_code == 409
    assert Task.objects.count() == 2


def test_no_list_grows_with_its_tasks_payloads(member, client, workspace_member, make_task_type):
    job, text = make_task_type(["echo", "{x}"]), "x" * 60_000
    large = actions.submit(job, {"x": text}, user=workspace_member)
    small = actions.submit(job, {"x": "a"}, user=workspace_member, upstream_ids=[large.pk])
    Task.objects.filter(pk=large.pk).update(artifacts=[{"name": "n" * 200, "size": 1, "sha256": ""}] * 200)
    listed = [(task["params"], task["argv"], task["artifacts"]) for task in member.get("/api/task").json()["items"]]
    assert listed == [({"x": "a"}, ["echo", "a"], []), (None, None, None)]
    assert member.get(f"/api/task/{large.pk}").json()["params"] == {"x": text}

    context = SkillContext(workspace_member.pk, 1, workspace_id=job.workspace_id)
    about_small = skills.get_task_graph(context, small.pk), skills.get_task_context(context, small.pk)
    assert len(str([skills.list_task_statuses(context), *about_small])) < 5000
    assert skills.status(context, large.pk)["params"] == {"x": text}
    client.force_login(workspace_member)
    for path in ("/tasks", f"/tasks/new?like={small.pk}"):
        assert "…</span>" in client.get(path).text


@pytest.mark.parametrize("query", ["submitter=mei", "status=done", "workspace=999999"])
def test_the_task_page_names_a_filter_that_it_cannot_use(client, workspace_member, task, query):
    client.force_login(workspace_member)
    page = client.get(f"/tasks?{query}")
    assert (page.status_code, f"“{query.partition('=')[0]}”" in page.text) == (400, True)


def test_an_upstream_task_must_be_in_the_same_workspace(superuser, make_task_type, task, tmp_path):
    other = make_task_type(workspace=Workspace.objects.create(name="Other", path=str(tmp_path)))
    assert superuser.post("/api/task", {"taskTypeId": other.pk, "upstreamIds": [task.pk]}).status_code == 400


def test_an_outsider_sees_and_does_nothing(api_as, make_user, client, task):
    run_ready_tasks()
    user = make_user()
    outsider = api_as(user)
    assert [outsider.get(f"/api/{name}").json()["total"] for name in ("workspace", "task-type", "task")] == [0, 0, 0]
    for suffix in ("", "/log", "/artifact?name=out.html"):
        assert outsider.get(f"/api/task/{task.pk}{suffix}").status_code == 404
    assert outsider.post(f"/api/task/{task.pk}/cancel").status_code == 404
    assert outsider.post("/api/task", {"taskTypeId": task.task_type_id}).status_code == 400
    client.force_login(user)
    assert client.get(f"/tasks/{task.pk}").status_code == 404
    for page in ("/tasks", f"/tasks/new?like={task.pk}", f"/tasks/new?type={task.task_type_id}"):
        assert task.type_name not in client.get(page).text


def test_an_auditor_reads_but_neither_submits_nor_cancels(api_as, make_user, task):
    auditor = api_as(make_user(is_auditor=True))
    assert auditor.get(f"/api/task/{task.pk}/log").status_code == 200
    assert auditor.post(f"/api/task/{task.pk}/cancel").status_code == 404
    assert auditor.post("/api/task", {"taskTypeId": task.task_type_id}).status_code == 400


@pytest.mark.filterwarnings("ignore:StreamingHttpResponse must consume")
def test_only_recorded_and_unchanged_artifacts_download_and_never_as_a_page(member, task, workspace):
    run_ready_tasks()
    path = f"/api/task/{task.pk}/artifact?name="
    response = member.get(f"{path}out.html")
    assert (b"".join(response), response["Content-Type"]) == (b"hello\n", "application/octet-stream")
    assert response["Content-Disposition"] == 'attachment; filename="out.html"'
    assert member.get(f"{path}../{task.folder_name}.log").status_code == 404
    (workspace.root() / task.folder / "out.html").write_text("something else")
    assert member.get(f"{path}out.html").status_code == 409


def test_a_full_queue_refuses_more(member, task, monkeypatch):
    monkeypatch.setattr(actions, "MAX_QUEUED", 1)
    response = member.post("/api/task", {"taskTypeId": task.task_type_id})
    assert (response.status_code, response["Retry-After"]) == (429, "60")


def test_deleting_a_workspace_waits_for_its_tasks_and_leaves_its_files(superuser, task, workspace):
    refused = superuser.delete(f"/api/workspace/{workspace.pk}")
    assert (refused.status_code, str(task) in refused.json()["detail"]) == (409, True)
    run_ready_tasks()
    assert superuser.delete(f"/api/workspace/{workspace.pk}").status_code == 204
    assert (workspace.root() / task.log_path).read_text() == "hello\n"


@pytest.mark.parametrize("path", ["/api/task", "/tasks", "/admin/workspaces/workspace/", "/admin/workspaces/tasktype/"])
def test_lists_make_no_more_queries_for_more_rows(client, make_user, make_task_type, task, tmp_path, path):
    admin = make_user(is_superuser=True)
    client.force_login(admin)

    def queries():
        with CaptureQueriesContext(connection) as captured:
            assert client.get(path).status_code == 200
        return len(captured)

    few = queries()
    for name in "abc":
        task_type = make_task_type(workspace=Workspace.objects.create(name=name, path=str(tmp_path)))
        actions.submit(task_type, {}, user=admin, upstream_ids=[actions.submit(task_type, {}, user=admin).pk])
    assert queries() <= few


def test_saving_a_task_type_in_the_admin_keeps_every_argument(client, make_user, make_task_type):
    argv = ["python", "-c", "print('a b')\nprint(\"\\\\\")", "", "--rate={rate}"]
    task_type = make_task_type(argv, artifacts=["my plots/*.png"], params_schema={"properties": {"rate": {}}})
    client.force_login(make_user(is_superuser=True))
    path = f"/admin/workspaces/tasktype/{task_type.pk}/change/"
    form = client.get(path).context["adminform"].form
    typed = {field.name: str(field.value()).replace("\n", "\r\n") for field in form}
    assert client.post(path, typed | {"name": "renamed"}).status_code == 302
    saved = TaskType.objects.get(name="renamed")
    assert (saved.argv, saved.artifacts, saved.params_schema) == (argv, task_type.artifacts, task_type.params_schema)
    assert "Check the quotes" in client.post(path, typed | {"argv": "echo 'a"}).text
