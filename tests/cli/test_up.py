"""One installation, in an awkward home and with a local model, taken through its life in the order of these tests."""

import os
import re
import signal
import stat
import subprocess

import psutil
import pytest

from apps.launcher.address import answers
from tests.harness.site import Site
from tests.harness.waiting import is_running, wait_for
from tests.launcher.tiny_model import write_tiny_model

pytestmark = pytest.mark.own_site

AWKWARD_NAME = "a long folder name with spaces, 100% 中文 and more than a socket's address can hold " + "x" * 40


@pytest.fixture(scope="module")
def own_site(tmp_path_factory):
    model_file = write_tiny_model(tmp_path_factory.mktemp("model") / "tiny.gguf")
    with Site(
        {"INTERLOCK_ADMIN_PASSWORD": ""}, ["--local-model", model_file], home_name=AWKWARD_NAME, migrated=False
    ) as site:
        (site.admin_password,) = re.findall(r"Password  (\S+)", site.log)
        yield site


def family(site):
    return [process.pid for process in psutil.Process(site.process.pid).children(recursive=True)]


def test_the_printed_password_signs_in(own_site):
    assert own_site.sign_in().get("/admin/").status_code == 200


def test_the_printed_commands_work_as_printed(own_site):
    commands = re.search(r"From another terminal:\n(.*)Press Ctrl-C", own_site.log, re.DOTALL)[1]
    shell = subprocess.run(["sh", "-e"], input=commands, env={"PATH": os.defpath}, capture_output=True, text=True)
    assert shell.returncode == 0, shell.stderr
    assert "currency" in shell.stdout + shell.stderr


def test_it_serves_static_files_and_no_debug_pages(own_site):
    visitor = own_site.client_for()
    assert visitor.get("/static/interlock/logo.svg").headers["content-type"].startswith("image/svg")
    missing = visitor.get("/no-such-page")
    assert missing.status_code == 404
    assert "URLconf" not in missing.text


def test_it_listens_on_loopback_only_and_keeps_its_files_private(own_site):
    sockets = [found for pid in family(own_site) for found in psutil.Process(pid).net_connections()]
    listening = [found.laddr for found in sockets if found.status == psutil.CONN_LISTEN]
    assert [address.ip for address in listening] == ["127.0.0.1"] * 2  # The web process and the model.
    modes = {path: stat.S_IMODE(path.stat().st_mode) for path in (own_site.folder, own_site.home)}
    assert set(modes.values()) == {0o700}
    assert stat.S_IMODE((own_site.home / "secret-key").stat().st_mode) == 0o600
    assert not (own_site.home / "first-password").exists()


def test_the_local_model_answers_in_the_sample_agent_and_only_to_its_key(own_site):
    (card,) = own_site.api.get("/api/model").json()["items"]
    assert (card["provider"], card["model"], card["contextTokens"]) == ("openai-compatible", "tiny", 16384)
    assert own_site.client_for().post(f"{card['baseUrl']}/chat/completions", json={}).status_code == 401
    agents = {agent["code"]: agent["id"] for agent in own_site.api.get("/api/agent").json()["items"]}
    result = own_site.api.post("/api/chat", json={"agentId": agents["sample"], "message": "Hello"}).json()
    assert result["answer"] == "ok", result


def test_a_second_up_on_the_same_home_is_refused(own_site):
    second = own_site.run("up", "--port", own_site.address.port)
    assert second.returncode == 1
    assert second.stderr.count("\n") == 1
    assert f"already running on {own_site.home} (process {own_site.process.pid}, at {own_site.url})" in second.stderr


def test_every_child_that_is_killed_is_restarted(own_site):
    before = {role: own_site.pids(role) for role in ("web", "worker", "beat", "valkey", "postgres")}
    for (pid,) in before.values():
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: all(own_site.pids(role) not in ([], old) for role, old in before.items()))
    wait_for(lambda: answers(f"{own_site.url}/healthz"))


def test_after_kill_9_nothing_is_left_and_the_next_start_has_the_same_data(own_site):
    group = own_site.create("group", name="Survivors")
    children = family(own_site)
    own_site.process.kill()
    own_site.start()  # At once, while the old children are still being stopped.
    assert not any(map(is_running, children))
    assert own_site.api.get(f"/api/group/{group['id']}").json()["name"] == "Survivors"
    assert own_site.log.count("Password") == 1
    (card,) = own_site.api.get("/api/model").json()["items"]
    assert answers(card["baseUrl"].removesuffix("v1") + "health")


def test_ctrl_c_leaves_no_process(own_site):
    children = family(own_site)
    own_site.process.send_signal(signal.SIGINT)
    assert own_site.process.wait(120) == 0
    assert not any(map(is_running, children))


def test_another_secret_key_is_refused_rather_than_mixed_in(own_site):
    result = own_site.run("up", "--port", own_site.address.port, env={"INTERLOCK_SECRET_KEY": "not the one"})
    assert result.returncode == 1
    assert "The secret key does not open the secrets" in result.stderr
    assert "Traceback" not in result.stderr
