import threading
import uuid
from datetime import timedelta

import pytest
from django.db import connection, models
from django.utils import timezone

from apps.audit import actions, chain, tasks
from apps.audit.formats import FIRST
from apps.audit.models import CallRecord, ChainKey, Entry, Tally
from apps.audit.verification import Broken, verify
from apps.core.signals import starting
from tests.audit.records import record, seal_all

pytestmark = pytest.mark.django_db

# Each of these is checked in its own way, or says nothing about the call.
NOT_SEALED = {"id", "payloads_dropped", "runner"}


@pytest.fixture
def sealed():
    records = [record(caller_groups=["财务"], reason="为什么") for _ in range(3)]
    seal_all()
    return records


def change(call, **fields):
    CallRecord.objects.filter(pk=call.pk).update(**fields)


def another_value(field):
    others = {
        models.BooleanField: True,
        models.IntegerField: 99,
        models.DateTimeField: timezone.now(),
        models.UUIDField: uuid.uuid4(),
        models.JSONField: ["other"],
    }
    return next((value for kind, value in others.items() if isinstance(field, kind)), "other")


def test_records_are_sealed_in_the_order_in_which_they_finish():
    waiting, done = record(status="pending_approval"), record()
    seal_all()
    change(waiting, status="rejected")
    seal_all()
    assert list(Entry.objects.order_by("pk").values_list("pk", "record_id")) == [(1, done.pk), (2, waiting.pk)]
    assert verify().sequence == 2


@pytest.mark.parametrize("field", [f for f in CallRecord._meta.fields if f.name not in NOT_SEALED], ids=str)
def test_a_change_to_any_column_names_the_record(sealed, field):
    change(sealed[1], **{field.name: another_value(field)})
    with pytest.raises(Broken, match=f"^Record {sealed[1].pk} "):
        verify()


@pytest.fixture
def sealed_in_the_first_format(sealed):
    chain_key, previous = ChainKey.objects.get().key.encode(), ""
    with connection.cursor() as cursor:
        for entry in Entry.objects.order_by("pk"):
            columns = ", ".join(FIRST.record_columns)
            cursor.execute(f"SELECT {columns} FROM audit_callrecord WHERE id = %s", [entry.record_id])
            values = [str(value) if isinstance(value, uuid.UUID) else value for value in cursor.fetchone()]
            entry.version, entry.record_digest = 1, chain.record_digest(values)
            entry.hash = previous = chain.link(chain_key, previous, [getattr(entry, c) for c in FIRST.entry_columns])
            entry.save()
    return sealed


@pytest.mark.parametrize(
    "planted",
    [
        *({"kind": "prompt"}, {"reason_parts": [{"text": "Approved."}]}, {"client": "curl"}),
        *({"user_message": "Pay."}, {"objections": "[]"}),
    ],
    ids=str,
)
def test_an_old_seal_verifies_until_a_column_that_it_does_not_cover_is_filled(sealed_in_the_first_format, planted):
    record(kind="resource", client="付款/1", user_message="Pay.", reason_parts=[{"text": "为什么"}])
    seal_all()
    assert verify().sequence == 4
    old = sealed_in_the_first_format[1]
    change(old, **planted)
    with pytest.raises(Broken, match=f"^Record {old.pk} "):
        verify()


@pytest.mark.parametrize("version", [1, 99])
def test_an_entry_cannot_be_passed_off_as_another_version(sealed, version):
    Entry.objects.filter(pk=2).update(version=version)
    with pytest.raises(Broken, match=r"^Entry 2 .* was changed"):
        verify()


@pytest.mark.parametrize("change", ["deadline = 'infinity'", "created_at = (created_at::text || ' BC')::timestamptz"])
def test_a_time_that_no_calendar_shows_is_a_change_too(sealed, change):
    with connection.cursor() as cursor:
        cursor.execute(f"UPDATE audit_callrecord SET {change} WHERE id = %s", [sealed[1].pk])
    with pytest.raises(Broken, match=f"^Record {sealed[1].pk} "):
        verify()


def test_a_removed_record_is_named_and_so_is_a_removed_entry(sealed):
    sealed[2].delete()
    with pytest.raises(Broken, match=r"\(entry 3\) was removed"):
        verify()
    Entry.objects.filter(pk=2).delete()
    with pytest.raises(Broken, match=f"Entry 2 was removed; it sealed record {sealed[1].pk}"):
        verify()


def test_resealing_a_changed_record_does_not_hide_the_change(sealed):
    change(sealed[0], status="denied", sequence=None)
    seal_all()
    with pytest.raises(Broken, match=f"^Record {sealed[0].pk} "):
        verify()


def test_a_forged_record_that_claims_a_seal_is_found(sealed):
    forged = record(sequence=2)
    with pytest.raises(Broken, match=f"Record {forged.pk} shows a seal"):
        verify()


def test_only_a_saved_head_shows_a_cut_tail(sealed):
    head = verify()
    sealed[2].delete()
    Entry.objects.filter(pk=3).delete()
    assert verify().sequence == 2
    with pytest.raises(Broken, match="tail was cut"):
        verify(head)
    record(), record()
    seal_all()
    with pytest.raises(Broken, match="Entry 3 is not the saved head"):
        verify(head)


def test_a_saved_head_stays_good_as_the_chain_grows(sealed):
    head = verify()
    record()
    seal_all()
    assert verify(head).sequence == 4


def test_notes_and_settlements_are_part_of_the_chain(make_user):
    call, operator = record(status="unknown"), make_user(is_operator=True)
    actions.settle(call, user=operator, outcome="took_effect", note="Seen in the bank's portal.")
    seal_all()
    assert verify().sequence == 2
    Entry.objects.filter(kind="settlement").update(outcome="no_effect")
    with pytest.raises(Broken, match=r"Entry 1 \(about record \d+\) was changed"):
        verify()


def test_retention_drops_old_payloads_and_the_chain_still_verifies(settings):
    long_ago = timezone.now() - timedelta(days=40)
    old, unsettled, recent = record(created_at=long_ago), record(created_at=long_ago, status="unknown"), record()
    seal_all()
    tasks.apply_retention()
    assert not CallRecord.objects.filter(arguments="").exists()
    settings.INTERLOCK_RETENTION_DAYS = 30
    tasks.apply_retention()
    tasks.apply_retention()
    assert list(CallRecord.objects.filter(arguments="", result="")) == [old]
    assert verify().sequence == 4
    change(recent, arguments="", result="", fingerprint="", payloads_dropped=True)
    with pytest.raises(Broken, match=f"Record {recent.pk} .* not by retention"):
        verify()
    change(old, arguments='{"planted":1}')
    with pytest.raises(Broken, match=f"Record {old.pk} "):
        verify()
    assert CallRecord.objects.get(pk=unsettled.pk).arguments


def test_retention_does_not_wait_an_hour_after_a_start(settings, monkeypatch, django_capture_on_commit_callbacks):
    record(created_at=timezone.now() - timedelta(days=40))
    seal_all()
    settings.INTERLOCK_RETENTION_DAYS = 30
    monkeypatch.setattr(tasks.apply_retention, "delay", tasks.apply_retention)
    with django_capture_on_commit_callbacks(execute=True):
        starting.send(None)
    assert CallRecord.objects.get().payloads_dropped


def test_the_chain_has_its_own_key_stored_encrypted(sealed, settings):
    key = ChainKey.objects.get()
    with connection.cursor() as cursor:
        cursor.execute("SELECT key FROM audit_chainkey")
        assert key.key not in cursor.fetchone()[0]
    head = verify()
    settings.SECRET_KEY = "another secret key"
    with pytest.raises(Broken, match="cannot be decrypted"):
        verify()
    key.save()
    assert verify(head) == head


@pytest.mark.django_db(transaction=True)
def test_sealers_that_run_at_once_seal_each_record_once(monkeypatch):
    monkeypatch.setattr(chain, "BATCH", 5)
    for _ in range(40):
        record()

    def seal():
        seal_all()
        connection.close()

    sealers = [threading.Thread(target=seal) for _ in range(3)]
    for sealer in sealers:
        sealer.start()
    for sealer in sealers:
        sealer.join()
    assert verify().sequence == Tally.objects.get(dimension="status").calls == 40


def test_sealing_takes_the_same_queries_for_any_batch(sealed, django_assert_num_queries):
    for _ in range(50):
        record()
    with django_assert_num_queries(10):
        assert chain.seal_batch() == 50
