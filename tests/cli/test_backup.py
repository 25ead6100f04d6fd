"""A site is backed up while it runs, restored into a new home, given a new secret key, and started there."""

import json
import stat
import zipfile
from types import SimpleNamespace

import pytest
from typer.testing import CliRunner

from apps.cli.main import app
from tests.harness.site import Site
from tests.harness.waiting import wait_for
from tests.scripted_model import ScriptedModel, call

pytestmark = pytest.mark.own_site

NOTE = "A few words, 包括中文\n"


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    file = tmp_path_factory.mktemp("backups") / "site.zip"
    with ScriptedModel() as model:
        with Site() as site:
            site.create("model", **model.card())
            agent = site.api.get("/api/agent", params={"code": "sample"}).json()["items"][0]["id"]
            model.reply(call("math_add", {"a": 1, "b": 2}))
            model.reply("Three.")
            model.reply(call("pay_supplier", {"order_id": "PO-1001", "amount": 5000}))
            finished, waiting = (
                site.api.post("/api/chat", json={"agentId": agent, "message": message}).json()
                for message in ("Add", "Pay")
            )
            assert (finished["answer"], waiting["status"]) == ("Three.", "waiting_approval")
            (site.home / "workspaces" / "sample" / "note.txt").write_text(NOTE)
            base = site.create("knowledge-base", name="Notes", embeddingModel="Xenova/all-MiniLM-L6-v2")["id"]
            site.api.post(f"/api/knowledge-base/{base}/documents", files={"file": ("note.txt", NOTE.encode())})
            wait_for(lambda: site.sql("SELECT FROM audit_entry WHERE kind = 'call'"), what="a sealed record")
            public_key = site.api.get("/api/call-log/public-key").json()["publicKey"]
            assert site.run("backup", file).returncode == 0
            secret_key = (site.home / "secret-key").read_text().strip()
            assert site.run("backup", file.with_name("keyless.zip"), "--without-key").returncode == 0
        yield SimpleNamespace(
            file=file,
            model=model,
            key=site.admin_key,
            secret_key=secret_key,
            public_key=public_key,
            agent=agent,
            finished=finished,
            waiting=waiting,
        )


@pytest.fixture
def blank():
    site = Site()
    yield site
    site.close()


@pytest.fixture(scope="module")
def restored(saved):
    site = Site()
    try:
        for command in (["restore", saved.file], ["rotate-secret-key"]):
            result = site.run(*command)
            assert result.returncode == 0, result.stderr
        site.admin_key = saved.key
        yield site.start()
    finally:
        site.close()


def rewritten(file, target, name, content):
    with zipfile.ZipFile(file) as source, zipfile.ZipFile(target, "w") as copy:
        for member in source.namelist():
            copy.writestr(member, content if member == name else source.read(member))
    return target


def test_only_its_owner_can_read_a_backup_and_its_key_can_be_left_out(saved):
    assert stat.S_IMODE(saved.file.stat().st_mode) == 0o600
    assert sorted(path.name for path in saved.file.parent.iterdir()) == ["keyless.zip", "site.zip"]
    assert saved.secret_key.encode() in saved.file.read_bytes()
    assert saved.secret_key.encode() not in saved.file.with_name("keyless.zip").read_bytes()


def test_a_session_goes_on_with_the_models_key_under_the_new_secret_key(saved, restored):
    assert (restored.home / "secret-key").read_text().strip() != saved.secret_key
    saved.model.reply("Still three.")
    body = {"agentId": saved.agent, "sessionId": saved.finished["sessionId"], "message": "And now?"}
    assert restored.api.post("/api/chat", json=body).json()["answer"] == "Still three."
    assert saved.model.requests[-1].messages[0].text == "Add"


def test_files_come_back_and_their_workspace_follows_them(restored):
    (workspace,) = restored.api.get("/api/workspace").json()["items"]
    assert workspace["path"] == str(restored.home / "workspaces" / "sample")
    assert (restored.home / "workspaces" / "sample" / "note.txt").read_text() == NOTE


def test_an_upload_comes_back(restored):
    (document,) = restored.api.get("/api/document").json()["items"]
    assert restored.api.get(f"/api/document/{document['id']}/download").content == NOTE.encode()


def test_the_audit_chain_still_verifies_and_keeps_its_public_key(saved, restored):
    result = restored.run("audit", "verify")
    assert result.returncode == 0, result.stdout + result.stderr
    assert restored.api.get("/api/call-log/public-key").json()["publicKey"] == saved.public_key


def test_a_payment_that_was_waiting_cannot_be_made_from_the_restored_copy(saved, restored):
    (approval,) = saved.waiting["approvalIds"]
    assert restored.api.post(f"/api/approval/{approval}/approve", json={}).status_code == 409
    assert restored.api.get(f"/api/session/{saved.waiting['sessionId']}").json()["running"] is False


def test_the_key_is_not_rotated_under_a_running_site(restored):
    before = (restored.home / "secret-key").read_text()
    result = restored.run("rotate-secret-key")
    assert (result.returncode, result.stderr[:34]) == (1, "Stop every Interlock process first")
    assert (restored.home / "secret-key").read_text() == before


def test_doctor_is_content_with_a_running_site(restored):
    wait_for(lambda: restored.run("probe", "tasks").returncode == restored.run("probe", "beat").returncode == 0)
    result = restored.run("doctor", env={"INTERLOCK_URL": ""})
    assert result.returncode == 0, result.stdout + result.stderr
    assert f"{restored.url} answers" in result.stdout


def test_doctor_names_each_thing_that_is_wrong(restored):
    restored.stop()
    (restored.home / "secret-key").chmod(0o644)
    result = restored.run("doctor", env={"INTERLOCK_SECRET_KEY": "not the one"})
    assert result.returncode == 1
    failing = [line[6:18].strip() for line in result.stdout.splitlines() if line.startswith("FAIL")]
    assert failing == ["home", "secret key", "web", "worker", "task worker", "beat"]


def test_an_installation_is_never_overwritten(saved, restored):
    restored.process.terminate()
    restored.process.wait()
    result = restored.run("restore", saved.file)
    assert (result.returncode, result.stderr[:25]) == (1, "The database is not empty")


def test_a_backup_without_its_key_is_refused_until_the_key_is_given(saved, blank):
    keyless = saved.file.with_name("keyless.zip")
    assert "set INTERLOCK_SECRET_KEY" in blank.run("restore", keyless).stderr
    assert blank.run("restore", keyless, env={"INTERLOCK_SECRET_KEY": saved.secret_key}).returncode == 0
    assert not (blank.home / "secret-key").exists()


def test_a_damaged_or_newer_file_is_refused_before_anything_is_made(saved, blank, tmp_path):
    whole = saved.file.read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[:-100])
    (tmp_path / "flipped.zip").write_bytes(whole[:2000] + bytes([whole[2000] ^ 1]) + whole[2001:])
    rewritten(saved.file, tmp_path / "newer.zip", "manifest.json", json.dumps({"format": 2}))
    for name, cause in {"cut.zip": "is damaged", "flipped.zip": "is damaged", "newer.zip": "format 2"}.items():
        result = blank.run("restore", tmp_path / name)
        assert result.returncode == 1
        assert cause in result.stderr
    assert not blank.home.exists()


def test_a_backup_into_a_missing_folder_names_the_file_that_was_asked_for(tmp_path):
    file = tmp_path / "nightly" / "monday.zip"
    result = CliRunner().invoke(app, ["backup", str(file)])
    assert result.exit_code == 1
    assert f"Cannot write {file}" in result.stderr
