"""Any user can make and revoke grants, so a change of grants counts as one of keys, and reloads as little."""

from django.db import migrations

from apps.gateway.triggers import watch

SQL = """
CREATE OR REPLACE FUNCTION gateway_note_change() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    before jsonb;
    after jsonb;
BEGIN
    IF TG_OP = 'UPDATE' THEN
        before := to_jsonb(OLD);
        after := to_jsonb(NEW);
        IF NOT EXISTS (SELECT FROM unnest(TG_ARGV) AS name WHERE before -> name IS DISTINCT FROM after -> name) THEN
            RETURN NULL;
        END IF;
    END IF;
    INSERT INTO gateway_change VALUES (pg_current_xact_id(), TG_TABLE_NAME IN ('accounts_key', 'gateway_grant'))
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
"""


class Migration(migrations.Migration):
    dependencies = [("approvals", "0003_personal_grants"), ("gateway", "0012_watch_quotas_and_labels")]

    operations = [
        migrations.RunSQL([SQL], migrations.RunSQL.noop),
        watch(
            "gateway_grant", "agent_id", "tool_id", "user_id", "session_id", "expires_at", "granted_by", "approval_id"
        ),
    ]
