"""An outside caller used to find a held call by its approval's retry key, and now does so by a receipt."""

from django.db import migrations

# The name is the retry key, followed by the workspace and the number of gateways passed.
COPY = """
INSERT INTO audit_receipt (name, call_id)
SELECT concat_ws(' ', approval.retry_key, coalesce(key.workspace_id::text, 'None'), 0), approval.call_id
FROM gateway_approval approval JOIN audit_callrecord record ON record.id = approval.record_id
LEFT JOIN accounts_key key ON key.id = record.key_id WHERE approval.retry_key IS NOT NULL"""


class Migration(migrations.Migration):
    dependencies = [("audit", "0005_receipts"), ("gateway", "0008_groups_live_in_sign_offs")]

    operations = [migrations.RunSQL([COPY], migrations.RunSQL.noop)]
