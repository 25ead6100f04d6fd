from apps.attachments.models import Attachment
from apps.core.rest.serializers import ModelSerializer


class AttachmentSerializer(ModelSerializer):
    class Meta:
        model = Attachment
        fields = ["id", "name", "media_type", "size", "session_id", "created_at"]
        read_only_fields = fields
