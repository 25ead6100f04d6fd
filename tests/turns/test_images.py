"""A tool's image is an attachment of its session, which messages and events only name."""

import json
from base64 import b64decode
from importlib import import_module

import pytest
from django.apps import apps
from django.db import connection

from apps.attachments import actions as attachments
from apps.attachments.models import Attachment, Blob
from apps.providers import images
from apps.turns import actions, exports, old_images, tool_blocks
from apps.turns.forks import fork_session
from apps.turns.models import Event, Message, Session, Turn
from apps.uploads import actions as uploads
from tests.mcp_servers.toolbox import PNG
from tests.scripted_model import call, thinking
from tests.turns.test_retention import apply_retention, tables_with
from tests.uploads.samples import photo

migration = import_module("apps.turns.migrations.0011_images_as_attachments")


@pytest.fixture
def look(model, say):
    def take_turn(session):
        model.reply(thinking("I need to see it."), call("bank__image"))
        model.reply(thinking("It is red."), "Red.")
        assert say(session, "Look").status == "succeeded"

    return take_turn


def shown(session):
    ended = [event.body["block"] for event in session.events.order_by("seq") if event.body["type"] == "block.end"]
    return [image for block in ended for image in block.get("images", ())]


def sent(model):
    """The base64 of each image in the last request, and how many were left out."""
    body = json.dumps(model.requests[-1].body)
    return body.count(PNG), body.count("An image was left out")


def ask_again(session, model, say):
    # As another worker would.
    images._cache.clear()
    model.reply("Still red.")
    assert (say(session, "And now?").status, model.rejections) == ("succeeded", [])
    return sent(model)


def test_no_table_holds_the_base64_and_the_model_and_the_owner_get_the_image(session, model, say, look, client):
    look(session)
    assert (tables_with(PNG), Blob.objects.count()) == ([], 1)
    assert ask_again(session, model, say) == (1, 0)
    assert "It is red." in json.dumps(model.requests[-1].body)
    client.force_login(session.user)
    (image,) = shown(session)
    assert client.get(f"/api/attachment/{image['id']}/download").content == b64decode(PNG)
    parts = client.get(f"/api/session/{session.pk}/messages").json()["items"][2]["parts"]
    assert parts[0]["content"][1] == {"kind": "image", **image}


def test_a_fork_has_its_own_use_and_each_goes_with_its_session(session, model, say, look):
    look(session)
    early, fork = fork_session(session, up_to_message_id=session.history()[0].pk), fork_session(session)
    assert not Attachment.objects.filter(session_id=early.pk).exists()
    actions.delete_session(session)
    (image,) = shown(fork)
    assert str(Attachment.objects.exclude(session_id=None).get(session_id=fork.pk).pk) == image["id"]
    assert ask_again(fork, model, say) == (1, 0)
    fork.user.delete()
    assert list(Attachment.objects.all()) == list(Attachment.objects.of_records()) != []


def test_retention_takes_the_image_from_the_record_the_session_and_its_fork(session, model, say, look):
    look(session)
    fork = fork_session(session)
    upload = attachments.store(b"Mine", owner_id=session.user_id, name="a", media_type="", session_id=session.pk)
    apply_retention()
    assert ([blob.pk for blob in Blob.objects.all()], shown(fork)) == ([upload.digest], [])
    assert ask_again(fork, model, say) == (0, 0)


def test_an_export_holds_every_file(session, look):
    look(session)
    upload = attachments.store(b"Mine", owner_id=session.user_id, name="a", media_type="", session_id=session.pk)
    exported = json.loads("".join(exports.as_json(Session.objects.get())))
    (image,) = (image for block in exported["turns"][0]["blocks"] for image in block.get("images", ()))
    assert (image["mediaType"], image["data"]) == ("image/png", PNG)
    assert exported["attachments"] == [upload.reference() | {"data": "TWluZQ=="}]


def test_an_auditor_opens_it_from_the_transcript_and_from_the_record(session, look, client, make_user):
    look(session)
    client.force_login(make_user(is_auditor=True))
    block = next(event.body["block"] for event in session.events.all() if "images" in event.body.get("block", {}))
    pages = {
        f"/admin/turns/session/{session.pk}/change/": block["images"][0]["id"],
        f"/admin/audit/callrecord/{block['callLogId']}/change/": Attachment.objects.of_records().get().pk,
    }
    for page, attachment_id in pages.items():
        assert f'<img src="/api/attachment/{attachment_id}/download"' in client.get(page).text
        assert client.get(f"/api/attachment/{attachment_id}/download").status_code == 200


@pytest.mark.parametrize("then", ["is taken over", "is stopped"])
def test_a_turn_whose_worker_died_after_the_call_gets_the_image_from_the_record(
    session, model, say, work, monkeypatch, then
):
    class Death(BaseException):
        pass

    def die(*args):
        raise Death

    model.reply(call("bank__image"))
    with monkeypatch.context() as patch:
        patch.setattr(tool_blocks, "store_result", die)
        with pytest.raises(Death):
            say(session, "Look")
    assert (shown(session), Attachment.objects.of_records().count()) == ([], 1)
    if then == "is stopped":
        actions.cancel_session(session)
    else:
        model.reply("Red.")
        Turn.objects.update(due_at=session.created_at)
        assert work(Turn.objects.get()).status == "succeeded"
    assert ask_again(session, model, say) == (1, 0)


def test_old_images_are_left_out_many_at_once_and_no_signature_breaks(session, model, say, look, monkeypatch):
    monkeypatch.setattr(old_images, "MAX_IMAGES", 4)
    counts = []
    for _ in range(6):
        look(session)
        counts.append(sent(model))
    assert counts == [(1, 0), (2, 0), (3, 0), (4, 0), (2, 3), (3, 3)]
    assert model.rejections == []
    assert model.requests[-1].messages[-2].thinking
    assert len(shown(session)) == 6


def test_the_images_of_one_reply_are_sent_together_up_to_the_limit(session, model, say, monkeypatch):
    monkeypatch.setattr(old_images, "MAX_BYTES", 4 * len(b64decode(PNG)))
    for calls, expected in [(2, (2, 0)), (3, (3, 2)), (5, (4, 6))]:
        model.reply(*[call("bank__image")] * calls)
        model.reply("Red.")
        say(session, "Look")
        assert sent(model) == expected


@pytest.mark.parametrize("bound", ["REQUEST_PAGES", "REQUEST_BYTES"])
def test_attached_files_and_tools_images_share_one_bound(session, model, say, monkeypatch, bound):
    file = uploads.read(photo(), "shelf.jpg", user_id=session.user_id)
    room = {"REQUEST_PAGES": 3, "REQUEST_BYTES": file.reading.size + int(2.5 * len(b64decode(PNG)))}
    monkeypatch.setattr(old_images, bound, room[bound])
    model.reply(*[call("bank__image")] * 3)
    model.reply("Red.")

    say(session, "Look", files=(file,))

    assert (model.requests[-1].messages[0].images, sent(model)) == (1, (2, 1))


def test_an_upgrade_moves_the_images_out_of_messages_and_events(session, model, say, look):
    look(session)
    inline = {"kind": "image", "media_type": "image/png", "data": PNG}
    message = session.messages.get(role="tool")
    message.content[0]["content"][1] = inline
    message.save()
    for event in session.events.all():
        if "images" in event.body.get("block", {}):
            event.body["block"]["images"] = [{"mediaType": "image/png", "data": PNG}]
            event.save()
    attachments.release(Attachment.objects.all())
    assert tables_with(PNG) == [Event._meta.db_table, Message._meta.db_table]

    with connection.schema_editor() as editor:
        migration.move_images(apps, editor)

    assert (tables_with(PNG), shown(session)) == ([], [Attachment.objects.get().reference()])
    assert ask_again(Session.objects.get(), model, say) == (1, 0)
    assert "It is red." in json.dumps(model.requests[-1].body)
