"""The text of a conversation's files, for finding where a held call's target came from."""

from collections.abc import Iterable, Iterator

from apps.flow.sightings import MAX_BYTES, FileText
from apps.flow.trail import Attached
from apps.uploads import kinds, passages
from apps.uploads.models import Reading


def of(files: Iterable[Attached]) -> Iterator[FileText]:
    """Each is read only when it is asked for. Of a picture, and past the limit, there is only the name."""
    room = MAX_BYTES
    for name, digest, media_type in files:
        fitting = Reading.objects.filter(blob=digest, media_type=media_type, size__range=(1, room))
        if kinds.is_image(media_type) or not (reading := fitting.first()):
            yield FileText(name, "", is_whole=False)
            continue
        room -= reading.size
        yield FileText(name, passages.joined(passages.decode(reading.content), media_type), not reading.warning)
