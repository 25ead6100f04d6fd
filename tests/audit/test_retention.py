"""Other apps remove their copies of a payload together with the record's own."""

from datetime import timedelta

import pytest
from django.utils import timezone

from apps.audit import actions, tasks
from apps.audit.models import CallRecord, Receipt
from apps.audit.signals import payloads_dropped
from tests.audit.records import record, seal_all


@pytest.fixture
def announced(db):
    batches = []

    def note(record_ids, **kwargs):
        batches.append(record_ids)

    payloads_dropped.connect(note)
    yield batches
    payloads_dropped.disconnect(note)


def test_a_batch_whose_copies_could_not_be_removed_is_dropped_by_the_next_run(announced, monkeypatch):
    monkeypatch.setattr(actions, "DROP_BATCH", 1)
    first, second = record(), record()
    seal_all()

    def fail(record_ids, **kwargs):
        assert second.pk not in record_ids

    payloads_dropped.connect(fail)
    with pytest.raises(AssertionError):
        actions.drop_payloads(timezone.now())
    payloads_dropped.disconnect(fail)
    assert list(CallRecord.objects.filter(payloads_dropped=True)) == [first]
    assert actions.drop_payloads(timezone.now()) == 1
    assert announced == [[first.pk], [second.pk], [second.pk]]


def test_a_receipt_goes_with_the_payloads_of_its_call(db):
    done, running = record(), record(status="started")
    Receipt.objects.bulk_create(Receipt(name=call.status, call_id=call.call_id) for call in (done, running))
    seal_all()
    actions.drop_payloads(timezone.now())
    assert Receipt.objects.get().call_id == running.call_id


def test_copies_of_payloads_that_were_dropped_earlier_are_removed_once(announced):
    dropped = record(created_at=timezone.now() - timedelta(days=90), arguments="", result="", payloads_dropped=True)
    record()
    tasks.apply_retention()
    tasks.apply_retention()
    assert announced == [[dropped.pk]]
