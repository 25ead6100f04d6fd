import hashlib
import json
import re
from datetime import timedelta

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from django.utils import timezone
from typer.testing import CliRunner

from apps.accounts.models import Group
from apps.audit import actions, verification
from apps.audit.evidence import issuing, lines
from apps.audit.models import CallRecord, ChainKey, Entry
from apps.cli.main import app
from tests.audit.records import chunks, record, seal_everything

pytestmark = pytest.mark.django_db


def exported():
    return b"".join(issuing.Evidence().chunks()).splitlines()


@pytest.fixture
def evidence(make_user):
    """Lines 2 and 3 are changes, 4 to 9 are three calls with their payloads, 10 is a settlement, 11 the checkpoint."""
    Group.objects.create(name="财务")
    operator = make_user(is_operator=True)
    record(created_at=timezone.now() - timedelta(days=9), user_message="付款")
    unknown, _ = record(status="unknown", created_at=timezone.now() - timedelta(days=5)), record()
    seal_everything()
    actions.settle(unknown, user=operator, outcome="no_effect")
    return exported()


@pytest.fixture
def verify(tmp_path):
    def run(content, *options, saved=None):
        (tmp_path / "evidence").write_bytes(content if isinstance(content, bytes) else b"\n".join([*content, b""]))
        if saved:
            (tmp_path / "saved").write_bytes(b"\n".join(saved))
            options += ("--checkpoint", str(tmp_path / "saved"))
        return CliRunner().invoke(app, ["audit", "verify", "--file", str(tmp_path / "evidence"), *options])

    return run


def fault(result):
    assert (result.exit_code, result.stdout) == (1, ""), result.output
    return result.stderr


def relinked(evidence, key=None):
    """With every hash made anew, and signed again if there is a key."""
    rows, head = [json.loads(line) for line in evidence[:-1]], ""
    if key:
        rows[0]["publicKey"] = lines.public_text(key)
    for row, following in zip(rows, [*rows[1:], {}], strict=True):
        if following.get("type") == "payloads":
            row["payloadsHash"] = lines.hash_of(lines.encode(following))
        if "previous" in row:
            row["previous"] = head
            head, sequence = lines.hash_of(lines.encode(row)), row["sequence"]
    body = [lines.encode(row) for row in rows]
    end = lines.Checkpoint(sequence, head, lines.hash_of(b"\n".join([*body, b""])), "2027-01-01T00:00:00.000000+00:00")
    return [*body, end.signed(key).line if key else evidence[-1]]


def edited(evidence, number, old, new):
    assert old in evidence[number - 1]
    return [*evidence[: number - 1], evidence[number - 1].replace(old, new), *evidence[number:]]


def test_an_export_verifies_and_says_what_its_own_key_does_not_prove(evidence, verify):
    key = issuing.public_key()
    given, own = verify(evidence, "--public-key", key, "--head", str(verification.verify())), verify(evidence)
    assert (given.exit_code, given.stdout_bytes) == (own.exit_code, own.stdout_bytes) == (0, evidence[-1] + b"\n")
    assert "signed with the key that you gave" in given.stderr
    assert "only that it is consistent" in own.stderr
    assert key in own.stderr


def test_the_manuals_description_is_enough_to_verify_one(evidence):
    header, *middle, end = map(json.loads, evidence)
    head = ""
    for line, row, following in zip(evidence[1:], middle, evidence[2:], strict=False):
        if row["type"] == "call":
            assert row["payloadsHash"] == hashlib.sha256(following).hexdigest()
        if row["type"] != "payloads":
            assert row["previous"] == head
            head = hashlib.sha256(line).hexdigest()
    everything = hashlib.sha256(b"".join(line + b"\n" for line in evidence[:-1])).hexdigest()
    statement = f"interlock-evidence 1 6 {head} {everything} {end['signedAt']}"
    key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(header["publicKey"]))
    key.verify(bytes.fromhex(end["signature"]), statement.encode())
    assert (middle[0]["change"]["stored"]["name"], middle[3]["userMessage"]) == (["None", "财务"], "付款")
    assert ChainKey.objects.get().key.encode() not in b"".join(evidence)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_line_endings_and_a_byte_order_mark_change_nothing(evidence, verify, encoding):
    for ending in ("", "\r\n\r\n"):
        result = verify((b"\r\n".join(evidence).decode() + ending).encode(encoding))
        assert (result.exit_code, result.stdout_bytes) == (0, evidence[-1] + b"\n")


def test_no_line_can_be_changed_removed_doubled_moved_or_cut(evidence, verify):
    for at, line in enumerate(evidence):
        before, after = evidence[:at], evidence[at + 1 :]
        damages = [
            [*before, line[:-1] + b',"approved":true}', *after],
            [*before, *after],
            [*before, line, line, *after],
            [*before, line[:40]],
            [*before, after[0], line, *after[1:]] if after else [line, *before],
        ]
        for damaged in damages:
            named = {int(number) for number in re.findall(r"[Ll]ine (\d+)", fault(verify(damaged)))}
            assert named & ({at, at + 1, at + 2} if after else {1, at, at + 1, at + 2}), damaged


def test_the_first_fault_is_named(evidence, verify):
    amount = edited(evidence, 7, b"1500", b"15")
    assert fault(verify(amount)).startswith("Line 7 should be the payloads of entry 4: they were changed")
    assert fault(verify(edited(amount, 4, b"succeeded", b"denied"))).startswith("Entry 3 (line 4) was changed")
    assert "or an earlier one was changed" in fault(verify(relinked(amount)))
    assert "signs 6 entries, but 5 come before it" in fault(verify([*evidence[:9], evidence[-1]]))
    assert "Payloads were taken out" in fault(verify([*evidence[:6], lines.dropped(4), *evidence[7:]]))
    assert "cut short: it ends at line 10" in fault(verify(evidence[:-1]))
    assert "reads version 1" in fault(verify(edited(evidence, 1, b'"version":1', b'"version":2')))
    for other in (b"", b"\xff\x00PK", b"[" * 100_000):
        assert "Line 1 is not the header" in fault(verify(other))


def test_a_file_that_is_signed_anew_with_another_key_fails_against_the_real_one(evidence, verify):
    forged = relinked(edited(evidence, 7, b"1500", b"15"), Ed25519PrivateKey.generate())
    assert verify(forged).exit_code == 0
    assert "signed with another key" in fault(verify(forged, "--public-key", issuing.public_key()))
    assert "was not signed with the key" in fault(verify([evidence[0], *forged[1:]]))
    assert "not signed with this file's key" in fault(verify(forged, saved=evidence[-1:]))


def test_a_saved_checkpoint_binds_even_the_holder_of_the_key(evidence, verify):
    key, saved = issuing._signing_key(), evidence[-1:]
    rewritten = relinked(edited(evidence, 7, b"1500", b"15"), key)
    assert verify(rewritten, "--public-key", issuing.public_key()).exit_code == 0
    assert "contradicts the saved checkpoint" in fault(verify(rewritten, saved=saved))
    assert "ends at entry 5" in fault(verify(relinked([*evidence[:9], b""], key), saved=saved))
    assert "not by retention" in fault(verify(relinked([*evidence[:6], lines.dropped(4), *evidence[7:]], key)))
    assert "holds no checkpoint" in fault(verify(evidence, saved=[b"6:abc"]))


def test_a_checkpoint_holds_as_the_chain_grows_payloads_go_and_the_secret_key_changes(evidence, verify, settings):
    key, chain_key = issuing.public_key(), ChainKey.objects.get()
    assert actions.drop_payloads(timezone.now() - timedelta(days=1)) == 2
    settings.SECRET_KEY = "another secret key"
    chain_key.save()
    record()
    later = exported()
    result = verify(later, "--public-key", key, saved=evidence)
    assert "Entries: 8. Calls whose payloads retention dropped: 2." in result.stderr
    assert json.loads(evidence[4])["salt"].encode() not in b"".join(later)


def test_payloads_that_were_dropped_before_there_was_evidence_verify(evidence, verify):
    actions.drop_payloads(timezone.now() - timedelta(days=1))
    Entry.objects.update(dropped_hash="")
    assert verify(exported()).exit_code == 0


def test_an_export_goes_on_in_bounded_batches_while_retention_runs(evidence, verify, monkeypatch):
    monkeypatch.setattr(verification, "BATCH_BYTES", 10)
    actions.drop_payloads(timezone.now() - timedelta(days=7))
    rest, start = issuing.Evidence().chunks(), b""
    while b'"dropped"' not in start:
        start += next(rest)
    assert start.endswith(lines.dropped(3) + b"\n")
    actions.drop_payloads(timezone.now() - timedelta(days=1))
    assert "retention dropped: 2." in verify(start + b"".join(rest), saved=evidence).stderr


def test_an_empty_chain_verifies(verify):
    assert "Entries: 0." in verify(exported(), "--public-key", issuing.public_key()).stderr


@pytest.mark.django_db(transaction=True)
def test_an_auditor_downloads_it_and_a_broken_chain_is_not_signed(make_user, api_as, client, verify):
    auditor, call = make_user(is_auditor=True), record()
    api = api_as(auditor)
    client.force_login(auditor)
    key = api.get("/api/call-log/public-key").json()["publicKey"]
    assert key in client.get("/admin/audit/callrecord/evidence/").text
    for response in (api.get("/api/call-log/evidence"), client.get("/admin/audit/callrecord/evidence.jsonl")):
        assert "Entries: 3." in verify(b"".join(chunks(response)), "--public-key", key).stderr

    CallRecord.objects.update(arguments="{}")
    unsigned = b"".join(chunks(api.get("/api/call-log/evidence")))
    assert b"signature" not in unsigned
    assert f"refused to sign this export: Record {call.pk} " in fault(verify(unsigned))

    ChainKey.objects.all().delete()
    assert api.get("/api/call-log/evidence").status_code == 409
    assert "key was removed" in client.get("/admin/audit/callrecord/evidence.jsonl", follow=True).text
