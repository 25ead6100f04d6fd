"""The memory of a plain `interlock up` with its PostgreSQL and Valkey, against commit 42450ed."""

import time
from contextlib import suppress

import psutil

from benchmarks.parts.baseline import COMMIT, baseline_site
from benchmarks.parts.meters import report
from tests.conversations import build_agent
from tests.harness.site import Site
from tests.harness.waiting import wait_for
from tests.scripted_model import ScriptedModel, call

TARGET_MEGABYTES = 450


def megabytes_of_tree(site):
    """By PSS, which counts a shared page once, and by RSS, which counts it in each process."""
    up, sizes = psutil.Process(site.process.pid), []
    for process in [up, *up.children(recursive=True)]:
        with suppress(psutil.NoSuchProcess):
            sizes.append(process.memory_full_info())
    return sum(size.pss for size in sizes) / 1e6, sum(size.rss for size in sizes) / 1e6


def use_every_role(site):
    """A page, a turn with a tool call, and a task."""
    site.sign_in().get("/admin/").raise_for_status()
    with ScriptedModel() as model:
        model.respond(lambda request: "It is two." if request.results else call("math_add", {"a": 1, "b": 1}))
        turn = site.api.post("/api/chat", json={"agentId": build_agent(site, model)["id"], "message": "Add"}).json()
    assert turn["answer"] == "It is two.", turn
    (folder := site.folder / "lab").mkdir()
    workspace = site.create("workspace", name="Lab", path=str(folder))["id"]
    task_type = site.create("task-type", name="hello", workspaceId=workspace, argv=["echo", "hello"])["id"]
    task = site.create("task", taskTypeId=task_type)["id"]
    wait_for(lambda: site.api.get(f"/api/task/{task}").json()["status"] == "succeeded")


def measure(site, seconds):
    """One installation at a time, since two would share the pages of their libraries."""
    with site:
        time.sleep(seconds)
        idle = megabytes_of_tree(site)
        use_every_role(site)
        time.sleep(seconds)
        return idle, megabytes_of_tree(site)


def main(seconds=20):
    earlier, today = measure(baseline_site(), seconds), measure(Site(migrated=False, processes=()), seconds)
    idle, used = (
        f"{size:.0f} MB against {old:.0f} (sum of RSS: {resident:.0f} against {old_resident:.0f})"
        for (old, old_resident), (size, resident) in zip(earlier, today, strict=True)
    )
    report(f"`up`, idle, by PSS, against {COMMIT}", idle, f"≤ {TARGET_MEGABYTES} MB", today[0][0] <= TARGET_MEGABYTES)
    print(f"After each role has served once, and the worker has loaded a model's SDK: {used}")
