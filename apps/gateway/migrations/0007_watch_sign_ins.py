"""A sign-in moves the time at which the keys of a single-sign-on user lapse. It counts as a change of keys alone."""

from django.db import migrations

# The arguments only say which columns this covers, as those of gateway_watch do.
CREATE = """
CREATE FUNCTION gateway_note_sign_in() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF OLD.sso_subject <> NEW.sso_subject
        OR NEW.sso_subject <> '' AND (OLD.last_login, OLD.created_at) IS DISTINCT FROM (NEW.last_login, NEW.created_at)
    THEN
        INSERT INTO gateway_change VALUES (pg_current_xact_id(), true) ON CONFLICT DO NOTHING;
    END IF;
    RETURN NULL;
END $$;

CREATE CONSTRAINT TRIGGER gateway_watch_sign_ins AFTER UPDATE ON accounts_user
DEFERRABLE INITIALLY DEFERRED FOR EACH ROW
EXECUTE FUNCTION gateway_note_sign_in('sso_subject', 'last_login', 'created_at');
"""


class Migration(migrations.Migration):
    dependencies = [("accounts", "0004_single_sign_on"), ("gateway", "0006_watch_guardrails")]

    operations = [migrations.RunSQL([CREATE], ["DROP FUNCTION gateway_note_sign_in CASCADE"])]
