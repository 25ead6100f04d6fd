import pytest
from rest_framework.test import APIClient

from apps.automations import outcomes
from apps.notifications.models import Delivery
from apps.pauses import actions as pauses
from apps.pauses.models import Pause
from apps.providers.reasons import Why as ProviderWhy
from apps.turns.budgets.reasons import Why as BudgetWhy
from apps.turns.models import Session, Turn
from apps.turns.reasons import Why
from tests.audit.records import record
from tests.automations.runs import end_runs, told

FAILED, NOT_STARTED, OFF = (f"Automation “Nightly” {what}" for what in ("failed", "could not start", "is switched off"))


def test_each_failure_is_told_once_and_five_in_a_row_switch_it_off_until_it_is_switched_on(automate, api):
    automation = automate(cron="@yearly")
    for status in ["failed", "succeeded", "failed", "failed", "cancelled", "failed", "failed"]:
        api.post(f"{automation.path}/run")
        end_runs(status, Why.MODEL_DECLINED() if status == "failed" else None)
        outcomes.sweep()
    assert (api.get(automation.path).data["failures"], told()) == (4, [FAILED] * 5)
    api.post(f"{automation.path}/run")
    end_runs("failed", Why.MODEL_DECLINED())
    off = api.get(automation.path).data
    assert (off["enabled"], off["nextRunAt"], told()[5:]) == (False, None, [FAILED, OFF])
    assert off["disabledReason"] == "It switched itself off after 5 failures in a row. The model declined to answer."
    assert set(Delivery.objects.values_list("email", flat=True)) == {"ana@example.com"}
    on = api.patch(automation.path, {"enabled": True}).data
    assert (on["failures"], on["disabledReason"], bool(on["nextRunAt"])) == (0, "", True)


def test_a_providers_own_words_stay_out_of_the_notification(automate, api):
    automation = automate()
    api.post(f"{automation.path}/run")
    end_runs("failed", ProviderWhy.PROVIDER_SAID(advice=Why.MODEL_DECLINED(), detail="Your salary list is too long."))
    assert Delivery.objects.get().text == "The automation belongs to ana. The model declined to answer."
    assert "salary" in api.get(f"{automation.path}/runs").data["items"][0]["error"]


@pytest.mark.parametrize("obstacle", ["pause", "limit"])
def test_a_pause_or_a_limit_is_told_once_and_switches_nothing_off(automate, api, clock, agent, obstacle):
    automation = automate(cron="* * * * *")
    if obstacle == "pause":
        pauses.pause(Pause(agent=agent, reason="Audit."), actor=None)
    else:
        agent.tokens_per_day = 0
        agent.save()
    for minute in range(1, 8):
        clock.sweep_at(f"2027-01-04T00:0{minute}Z")
    (run,) = api.get(f"{automation.path}/runs").data["items"]
    assert (run["status"], run["skipped"], run["sessionId"], told()) == ("not_started", 6, None, [NOT_STARTED])
    assert ("Audit." if obstacle == "pause" else "daily limit") in run["error"]
    assert not Session.objects.exists()
    Pause.objects.all().delete()
    agent.tokens_per_day = None
    agent.save()
    clock.sweep_at("2027-01-04T00:08Z")
    assert Session.objects.count() == 1


def test_runs_that_a_budget_ends_together_switch_nothing_off(automate, api, agent):
    automation = automate()
    for _ in range(outcomes.MAX_FAILURES):
        api.post(f"{automation.path}/run")
    end_runs("failed", BudgetWhy.DAILY_TOKENS_USED(name=agent.name, limit="10"))
    after = api.get(automation.path).data
    assert (after["enabled"], after["failures"], set(told())) == (True, 0, {FAILED})


def test_unsharing_the_agent_ends_its_run_and_starts_no_other(
    automate, api, clock, agent, django_capture_on_commit_callbacks
):
    automation = automate(cron="* * * * *")
    clock.sweep_at("2027-01-04T00:01Z")
    agent.groups.clear()
    with django_capture_on_commit_callbacks(execute=True):
        outcomes.sweep()
    assert Turn.objects.get().status == "cancelled"
    assert api.post(f"{automation.path}/run").status_code == 403
    for minute in range(2, 8):
        clock.sweep_at(f"2027-01-04T00:0{minute}Z")
    assert told() == ["Automation “Nightly” was stopped", NOT_STARTED, OFF]
    assert Session.objects.count() == 1
    assert "not shared" in api.patch(automation.path, {"enabled": True}).data["agentId"][0]


def test_deleting_the_agent_switches_it_off_and_says_so(automate, api, agent):
    automation = automate(cron="@daily")
    agent.delete()
    off = api.get(automation.path).data
    assert (off["enabled"], off["agentId"], told()) == (False, None, [OFF])
    assert "agent was deleted" in off["disabledReason"]


def test_deactivating_the_owner_switches_it_off_and_revokes_its_address_for_good(automate, owner):
    automation = automate(cron="@daily", webhook=True)
    for owner.is_active in (False, True):
        owner.save()
    automation.refresh_from_db()
    assert (automation.enabled, automation.next_run_at) == (False, None)
    assert APIClient().post(automation.address).status_code == 404


def test_it_waits_while_single_sign_on_has_stopped_its_owners_keys(automate, owner):
    address = automate(webhook=True).address
    owner.sso_subject = "issuer ana"
    owner.save()
    owner.end_access(keep_keys=True)
    assert APIClient().post(address).status_code == 403
    owner.resume_keys()
    assert APIClient().post(address).status_code == 202


def test_a_run_that_succeeded_says_how_many_of_its_calls_were_refused(automate, api, owner):
    automation = automate()
    turn_id = api.post(f"{automation.path}/run").data["turnId"]
    for status in ("succeeded", "failed", "denied", "rejected"):
        record(owner, turn_id=turn_id, status=status)
    end_runs()
    (run,) = api.get(f"{automation.path}/runs").data["items"]
    assert (run["status"], run["refusedCalls"], told()) == ("succeeded", 2, [])
