import binascii
import hashlib
from base64 import b64decode

from django.db import migrations


def move_images(apps, schema_editor):
    """Events and messages held tools' images as base64. Sealed records keep theirs."""
    Blob, Attachment = apps.get_model("attachments", "Blob"), apps.get_model("attachments", "Attachment")
    Event, Message = apps.get_model("turns", "Event"), apps.get_model("turns", "Message")

    def keep(session, call_id, media_type, data):
        try:
            content = b64decode(data)
        except binascii.Error:
            content = b""
        digest = hashlib.sha256(content).hexdigest()
        if not Blob.objects.filter(pk=digest).exists():
            Blob.objects.create(digest=digest, content=content)
        described = {"name": f"image.{media_type.removeprefix('image/')}", "size": len(content)}
        return Attachment.objects.get_or_create(
            blob_id=digest,
            session_id=session.pk,
            call_id=call_id,
            defaults={"owner_id": session.user_id, "media_type": media_type, **described},
        )[0]

    def keys(statement):
        with schema_editor.connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall()

    # One row at a time, since each may hold megabytes.
    for session_id, seq in keys("""SELECT session_id, seq FROM turns_event WHERE strpos(body, '"images":') > 0"""):
        event = Event.objects.get(session_id=session_id, seq=seq)
        block = event.body.get("block", {})
        if inline := [image for image in block.get("images", ()) if "data" in image]:
            for image in inline:
                kept = keep(event.session, block["id"], image["mediaType"], image.pop("data"))
                image.update(id=str(kept.pk), name=kept.name, size=kept.size)
            Event.objects.filter(session_id=session_id, seq=seq).update(body=event.body)

    for (pk,) in keys("""SELECT id FROM turns_message WHERE strpos(content, '"media_type":') > 0"""):
        message = Message.objects.get(pk=pk)
        for item in (item for part in message.content for item in part.get("content", ())):
            if item["kind"] == "image" and item.get("data"):
                kept = keep(message.session, message.uid, item["media_type"], item["data"])
                item.update(data="", digest=kept.blob_id, size=kept.size)
        message.save(update_fields=["content"])


class Migration(migrations.Migration):
    dependencies = [("attachments", "0001_initial"), ("turns", "0010_notes_to_the_model")]

    operations = [migrations.RunPython(move_images, migrations.RunPython.noop)]
