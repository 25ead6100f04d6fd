"""A charge carries the running total of its account, so a window's total is read from its two ends."""

import django.db.models.deletion
from django.db import migrations, models

LOCK_CLASS = 0x494C4B51

CREATE = f"""
CREATE FUNCTION quota_spent(rule bigint, holder bigint, span interval, except_call uuid) RETURNS numeric
LANGUAGE plpgsql STABLE AS $$
DECLARE
    since timestamptz := statement_timestamp() - span;
BEGIN
    RETURN coalesce((
        SELECT running FROM policies_charge WHERE policy_id = rule AND account = holder
        ORDER BY at DESC, running DESC LIMIT 1
    ) - (
        SELECT running - amount FROM policies_charge WHERE policy_id = rule AND account = holder AND at > since
        ORDER BY at, running LIMIT 1
    ) - (
        SELECT coalesce(sum(amount), 0) FROM policies_charge
        WHERE policy_id = rule AND account = holder AND at > since AND refunded
    ) - (
        SELECT coalesce(sum(amount), 0) FROM policies_charge
        WHERE call_id = except_call AND (policy_id = rule AND at > since AND NOT refunded) IS TRUE
    ), 0);
END $$;

-- Takes a list of shares for each call. Volatile, so that its queries see what committed while it waited for a lock.
CREATE FUNCTION quota_charge(calls json) RETURNS bigint LANGUAGE plpgsql VOLATILE STRICT AS $$
DECLARE
    share record;
    latest record;
BEGIN
    FOR share IN
        SELECT shares.* FROM json_array_elements(calls) AS call, json_to_recordset(call) AS shares (
            policy_id bigint, account bigint, span interval, call_id uuid, amount numeric, maximum numeric
        ) ORDER BY policy_id
    LOOP
        PERFORM pg_advisory_xact_lock({LOCK_CLASS}, (share.policy_id % 2147483648)::integer);
        IF quota_spent(share.policy_id, share.account, share.span, share.call_id) + share.amount > share.maximum THEN
            RAISE 'a quota was used up while a call was starting; it will be judged again' USING ERRCODE = 'IL001';
        END IF;
        SELECT at, running INTO latest FROM policies_charge WHERE policy_id = share.policy_id AND account = share.account
        ORDER BY at DESC, running DESC LIMIT 1;
        INSERT INTO policies_charge (policy_id, call_id, account, at, amount, running) VALUES (
            share.policy_id, share.call_id, share.account, greatest(clock_timestamp(), latest.at), share.amount,
            coalesce(latest.running, 0) + share.amount
        ) ON CONFLICT (call_id, policy_id) DO NOTHING;
    END LOOP;
    RETURN 0;
END $$;

-- A locked charge is being deleted. Waiting would deadlock with a recount, which locks the call's record next.
CREATE FUNCTION quota_refund() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE policies_charge SET refunded = true
    WHERE id = ANY(ARRAY(SELECT id FROM policies_charge WHERE call_id = NEW.call_id FOR UPDATE SKIP LOCKED));
    RETURN NEW;
END $$;

-- BEFORE, because a statement that also starts calls must wait for no row once it holds the version's lock.
CREATE TRIGGER quota_refund BEFORE UPDATE OF status ON audit_callrecord FOR EACH ROW
WHEN (NEW.status <> 'succeeded' AND OLD.status = 'started' AND NEW.status NOT IN ('started', 'unknown'))
EXECUTE FUNCTION quota_refund();
"""

DROP = "DROP FUNCTION quota_refund, quota_charge, quota_spent CASCADE"


class Migration(migrations.Migration):
    dependencies = [("audit", "0007_search_index"), ("policies", "0004_quotas_and_counts")]

    operations = [
        migrations.CreateModel(
            name="Ledger",
            fields=[
                (
                    "policy",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="+",
                        serialize=False,
                        to="policies.policy",
                    ),
                ),
                ("basis", models.TextField()),
            ],
        ),
        migrations.CreateModel(
            name="Charge",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("policy_id", models.BigIntegerField()),
                ("call_id", models.UUIDField()),
                ("account", models.BigIntegerField()),
                ("at", models.DateTimeField()),
                ("amount", models.DecimalField(decimal_places=9, max_digits=40)),
                ("running", models.DecimalField(decimal_places=9, max_digits=40)),
                ("refunded", models.BooleanField(db_default=False)),
            ],
            options={
                "constraints": [models.UniqueConstraint(fields=("call_id", "policy_id"), name="charged_once")],
                "indexes": [
                    models.Index(fields=["policy_id", "account", "at", "running"], name="charge_in_order"),
                    models.Index(
                        fields=["policy_id", "account", "at"], name="charge_refunded", condition=models.Q(refunded=True)
                    ),
                ],
            },
        ),
        migrations.RunSQL([CREATE], [DROP]),
    ]
