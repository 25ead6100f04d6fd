import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from uuid import uuid4

import pytest
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.utils import timezone

from apps.attachments import actions
from apps.attachments.models import Attachment, Blob
from tests.screenshots import screenshot


def store(content=b"figures", owner_id=1, **fields):
    return actions.store(content, owner_id=owner_id, **{"name": "a.txt", "media_type": "text/plain"} | fields)


def test_equal_bytes_are_stored_once_and_go_with_their_last_use(db):
    first, second = store(), store(owner_id=2)
    assert Blob.objects.count() == 1
    actions.release(Attachment.objects.filter(pk=first.pk))
    assert second.read() == b"figures"
    actions.release(Attachment.objects.all())
    assert not Blob.objects.exists()


def test_only_an_upload_that_no_turn_took_expires(db):
    store(b"forgotten")
    kept = [store(b"taken"), store(b"recorded", call_id=uuid4())]
    actions.claim([kept[0].pk], owner_id=1, session_id=uuid4())
    Attachment.objects.update(created_at=timezone.now() - timedelta(hours=25))
    kept.append(store(b"recent"))
    Blob.objects.create(digest="left behind", content=b"")
    actions.tidy()
    assert set(Blob.objects.values_list("pk", flat=True)) == {each.digest for each in kept}


def test_a_claim_refuses_a_strangers_file_and_copies_one_that_is_in_use(db):
    upload, first, second = store(), uuid4(), uuid4()
    with pytest.raises(ValidationError, match=f"no attachment {upload.pk}"):
        actions.claim([upload.pk], owner_id=2, session_id=first)
    assert actions.claim([upload.pk, upload.pk], owner_id=1, session_id=first) == [upload]
    (twin,) = actions.claim([upload.pk], owner_id=1, session_id=second)
    assert dict(Attachment.objects.values_list("pk", "session_id")) == {upload.pk: first, twin.pk: second}


def test_bytes_are_not_freed_under_a_use_that_is_being_stored(transactional_db):
    old, stored, released = store(), threading.Event(), threading.Event()

    def store_slowly():
        with transaction.atomic():
            new = store(owner_id=2)
            stored.set()
            assert released.wait(30)
        connection.close()
        return new

    with ThreadPoolExecutor(1) as other:
        storing = other.submit(store_slowly)
        assert stored.wait(30)
        actions.release(Attachment.objects.filter(pk=old.pk))
        released.set()
    assert storing.result().read() == b"figures"


@pytest.mark.parametrize(
    ("content", "claimed", "served"),
    [
        (b"<html><script>alert(1)</script>", "text/html", "application/octet-stream"),
        (b"<svg xmlns='http://www.w3.org/2000/svg'/>", "image/svg+xml", "application/octet-stream"),
        (b"<html>", "image/png", "application/octet-stream"),
        (b"%PDF-1.7", "application/pdf", "application/octet-stream"),
        (b"", "", "application/octet-stream"),
        (screenshot(side=2), "text/html", "image/png"),
        (screenshot(side=2, kind="WEBP"), "image/webp", "image/webp"),
    ],
    ids=["page", "svg", "false image", "pdf", "empty", "png", "webp"],
)
def test_a_download_is_never_a_page(db, client, make_user, content, claimed, served):
    client.force_login(owner := make_user())
    response = client.get(f"/api/attachment/{store(content, owner.pk, media_type=claimed).pk}/download")
    assert (response.content, response["Content-Type"]) == (content, served)
    assert response["Content-Disposition"] == 'attachment; filename="a.txt"'
    assert response["Content-Security-Policy"] == "sandbox; default-src 'none'"
    assert response["X-Content-Type-Options"] == "nosniff"


@pytest.mark.parametrize(
    ("name", "header"),
    [
        ('a";\r\nX: 1.txt', 'attachment; filename="a\\";  X: 1.txt"'),
        ("账\0.txt", "attachment; filename*=utf-8''%E8%B4%A6%EF%BF%BD.txt"),
        ("", "attachment"),
    ],
)
def test_an_odd_name_stays_text(db, client, make_user, name, header):
    client.force_login(owner := make_user())
    response = client.get(f"/api/attachment/{store(owner_id=owner.pk, name=name).pk}/download")
    assert response["Content-Disposition"] == header


def test_a_strangers_file_looks_like_none(db, client, make_user):
    client.force_login(stranger := make_user(is_operator=True))
    theirs = store(owner_id=stranger.pk + 1)
    store(owner_id=stranger.pk)
    for suffix in ("", "/download"):
        answers = [client.get(f"/api/attachment/{pk}{suffix}") for pk in (theirs.pk, uuid4(), theirs.digest)]
        assert [answer.status_code for answer in answers] == [404] * 3
        assert answers[0].content == answers[1].content
