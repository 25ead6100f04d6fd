from django.db import models

from apps.attachments.models import Blob


class Reading(models.Model):
    """What a model can be given of some bytes. It is deleted with them."""

    blob = models.ForeignKey(Blob, models.CASCADE, related_name="readings", db_index=False)
    # The same text is read differently as a table.
    media_type = models.CharField(max_length=100)
    # A picture, or `passages.encode` of the text.
    content = models.BinaryField()
    # Of the picture, or of the text as a whole. A scan has none.
    size = models.PositiveIntegerField()
    # For a PDF that providers would take as it is.
    sendable_pages = models.PositiveIntegerField()
    # What could not be read.
    warning = models.TextField(blank=True)

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["blob", "media_type"], name="reading_unique")]

    def __str__(self) -> str:
        return f"{self.blob_id} as {self.media_type}"
