"""What is taken at upload, and how a turn gets it."""

import random
from dataclasses import replace

import pytest

from apps.attachments.models import Attachment, Blob
from apps.turns import actions, exports
from apps.uploads import actions as uploads
from apps.uploads import limits
from apps.uploads.models import Reading
from tests.knowledge.files import PASSWORD, pdf, xlsx, zipped
from tests.uploads.samples import photo


@pytest.fixture
def post_turn(session, card, client):
    return lambda **body: client.post(f"/api/session/{session.pk}/turn", body, "application/json")


def test_the_type_comes_from_the_bytes(upload):
    sent = {"photo.txt": photo(), "notes.pdf": b"Only text.", "page.png": b"<svg onload='alert(1)'/>"}

    types = [upload(name, content).json()["mediaType"] for name, content in sent.items()]

    assert types == ["image/jpeg", "text/plain", "text/plain"]


def test_what_cannot_be_read_is_refused_with_its_cause(upload, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1 << 20)
    refused = [
        (b"", "The file is empty."),
        (b" \r\n", "holds no text"),
        (b"x" * (1 << 20 | 1), "may have 1 MB"),
        (pdf("Secret", trailer=PASSWORD), "has a password"),
        (photo((600, 400))[:900], "damaged"),
        (b"\0\0\0\x18ftypheic" + bytes(40), "HEIC"),
        (zipped({"ppt/presentation.xml": "<p/>"}), "kind of file cannot be read"),
        (random.Random(1).randbytes(3000), "kind of file cannot be read"),
    ]
    for content, cause in refused:
        reply = upload("file.pdf", content)
        assert (reply.status_code, cause in reply.json()["file"][0]) == (400, True), (cause, reply.json())
    assert not Blob.objects.exists()


def test_what_is_left_out_is_told_to_the_sender_and_to_the_model(upload, post_turn, session, work, model):
    sheets = {"Prices": [["Item", "Price"], ["Bolt", 3]], "Margins": [["Secret", 9]]}
    uploaded = upload("prices", xlsx(sheets, hidden=["Margins"])).json()

    post_turn(attachmentIds=[uploaded["id"]])
    work(session.turns.get())

    assert uploaded["warning"] == "These sheets are hidden, and were left out: Margins."
    said = model.requests[0].messages[0].text
    assert uploaded["warning"] in said
    assert "| Bolt | 3 |" in said
    assert "Secret" not in said
    session.refresh_from_db()
    assert session.title == "prices"


def test_past_the_hourly_bytes_an_upload_is_told_to_wait(upload, monkeypatch):
    monkeypatch.setattr(uploads, "UPLOADS", replace(uploads.UPLOADS, name="few-uploads", per_hour=100))

    replies = [upload("a.txt", b"a" * 60) for _ in range(2)]

    assert [reply.status_code for reply in replies] == [201, 429]
    assert "of files an hour" in replies[1].json()["detail"]


def test_a_turn_takes_only_its_senders_files_and_only_so_many(upload, post_turn, make_user, session, monkeypatch):
    other = make_user("bob")
    theirs = uploads.store(uploads.read(b"Theirs.", "b.txt", user_id=other.pk), owner_id=other.pk)
    mine = [upload(f"{number}.txt", b"Mine.").json()["id"] for number in range(2)]
    monkeypatch.setattr(limits, "MAX_FILES_IN_SESSION", 1)

    for body, cause in [
        ({"attachmentIds": [str(theirs.pk)]}, "There is no attachment"),
        ({"attachmentIds": mine * 11}, "no more than 20"),
        ({"attachmentIds": mine}, "A session may have 1 files"),
        ({"attachmentIds": mine[:1], "call": {"tool": "x"}}, "Only a message can have files"),
        ({"attachmentIds": [], "message": " "}, "blank"),
    ]:
        reply = post_turn(**body)
        assert (reply.status_code, cause in reply.text) == (400, True), reply.text
    assert not Attachment.objects.filter(session_id=session.pk).exists()


def test_an_idempotency_key_covers_the_files(upload, post_turn):
    first, same, other = (upload("a.txt", content).json()["id"] for content in (b"One.", b"One.", b"Two."))

    replies = [post_turn(message="Read.", idempotencyKey="k", attachmentIds=[each]) for each in (first, same, other)]

    assert [reply.status_code for reply in replies] == [202, 202, 409]
    assert replies[0].json() == replies[1].json()


def test_the_text_is_stored_outside_the_session_and_goes_with_it(send, session):
    send("Read it.", {"a.txt": b"The zebra crossed."})

    stored = [*session.messages.values_list("content", "data", "text"), *session.events.values_list("body")]
    assert "zebra" not in repr(stored)
    session.refresh_from_db()
    assert "Attached:\n\n```\na.txt\n```\n\nRead it." in "".join(exports.as_markdown(session))
    actions.delete_session(session)
    assert not Reading.objects.exists()
    assert not Blob.objects.exists()
