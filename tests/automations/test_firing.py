import logging
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from unittest.mock import Mock

import pytest
from django.db import OperationalError, connection
from django.utils import timezone
from rest_framework.test import APIClient

from apps.accounts.actions import issue_key
from apps.accounts.models import Key
from apps.audit.models import Change
from apps.automations import firing, tasks, webhook_bodies
from apps.automations.models import Automation, Run
from apps.core.errors import Overloaded
from apps.pauses.models import Pause
from apps.turns.models import Session, Turn
from tests.automations.runs import end_runs, told


def post(address, body="", key=None, kind="text/plain"):
    return APIClient().post(address, body, content_type=kind, headers={"Idempotency-Key": key} if key else {})


@pytest.mark.django_db(transaction=True)
def test_sweeps_and_requests_that_race_make_one_run_for_each_firing(automate):
    automation = automate(cron="@yearly", webhook=True)
    Automation.objects.update(next_run_at=timezone.now())

    def race(number):
        try:
            return tasks.sweep() if number % 2 else post(automation.address, key="k").data["turnId"]
        finally:
            connection.close()

    with ThreadPoolExecutor(6) as threads:
        assert len(set(threads.map(race, range(12))) - {None}) == 1
    tasks.sweep()
    assert sorted(automation.runs.values_list("trigger", flat=True)) == ["schedule", "webhook"]
    assert Turn.objects.count() == 2


def test_a_firing_that_breaks_off_leaves_nothing_and_is_still_due(automate, clock, monkeypatch):
    automate(cron="@hourly")

    def lose_the_database(run):
        raise OperationalError

    with monkeypatch.context() as patch:
        patch.setattr(Run, "save", lose_the_database)
        with pytest.raises(OperationalError):
            clock.sweep_at("2027-01-04T01:00Z")
    assert not Session.objects.exists()
    clock.sweep_at("2027-01-04T01:01Z")
    assert Run.objects.get().session == Session.objects.get()


def test_a_repeated_key_gets_the_first_run_for_30_days_even_without_its_session(automate, api, clock):
    automation = automate(webhook=True)
    first = post(automation.address, "one", key="k")
    assert (first.status_code, set(first.data)) == (202, {"sessionId", "turnId"})
    assert post(automation.address, "two", key="k").status_code == 409
    end_runs()
    assert api.delete(f"/api/session/{first.data['sessionId']}").status_code == 204
    clock.set("2027-02-02T00:00Z")
    tasks.tidy()
    assert post(automation.address, "one", key='"k"').data == first.data
    assert not Session.objects.exists()
    clock.set("2027-02-04T00:00Z")
    tasks.tidy()
    assert post(automation.address, "one", key="k").data != first.data


def test_running_by_hand_honours_a_key_of_its_own(automate, api):
    automation = automate(webhook=True)
    by_hand = [api.post(f"{automation.path}/run", headers={"Idempotency-Key": key}).data for key in "kkj"]
    assert by_hand[0] == by_hand[1] != by_hand[2]
    assert post(automation.address, key="k").data not in by_hand
    assert api.post(f"{automation.path}/run", headers={"Idempotency-Key": "k" * 201}).status_code == 400


def test_a_refusal_uses_up_no_key_and_tells_the_owner_once(automate):
    address = automate(webhook=True).address
    pause = Pause.objects.create(reason="Audit.")
    assert [post(address, key="k").status_code for _try in range(2)] == [409, 409]
    pause.delete()
    assert (post(address, key="k").status_code, len(told())) == (202, 1)


@pytest.mark.parametrize(("status", "cause"), [(409, "Audit."), (429, "Finance"), (403, "shared")])
def test_a_webhooks_sender_is_not_told_the_cause_of_a_refusal(automate, api, agent, monkeypatch, status, cause):
    automation = automate(webhook=True)
    if status == 409:
        Pause.objects.create(reason=cause)
    elif status == 429:
        monkeypatch.setattr(firing.turn_actions, "accept_turn", Mock(side_effect=Overloaded(cause, retry_after=90)))
    else:
        agent.groups.clear()
    refused = post(automation.address)
    assert (refused.status_code, refused.get("Retry-After")) == (status, "90" if status == 429 else None)
    assert refused.data["detail"].startswith("This automation cannot start a run now.")
    assert cause not in refused.text
    assert cause in api.get(f"{automation.path}/runs").data["items"][0]["error"]
    assert cause in api.post(f"{automation.path}/run").text


def test_the_address_is_shown_once_kept_as_a_digest_and_ends_when_renewed_or_switched_off(automate, api):
    automation = automate(webhook=True)
    secret = automation.address.rpartition("/")[2]
    assert api.patch(automation.path, {"name": "Renamed", "webhook": True}).data["webhookUrl"] is None
    assert secret not in str([*Automation.objects.values(), *Change.objects.values(), api.get(automation.path).data])
    assert post(automation.address).status_code == 202
    renewed = api.post(f"{automation.path}/renew-webhook").data["webhookUrl"]
    assert [post(address).status_code for address in (automation.address, renewed)] == [404, 202]
    assert APIClient().get(renewed).status_code == 405
    api.patch(automation.path, {"enabled": False})
    assert post(renewed).status_code == 409
    api.patch(automation.path, {"enabled": True, "webhook": False})
    assert (post(renewed).status_code, api.post(f"{automation.path}/renew-webhook").status_code) == (404, 409)


def test_a_failed_request_is_logged_without_its_secret(automate, monkeypatch):
    address, lines = automate(webhook=True).address, []
    (stderr,) = (handler for handler in logging.getLogger().handlers if handler.name == "stderr")
    monkeypatch.setattr(stderr, "emit", lambda record: lines.append(stderr.format(record)))
    monkeypatch.setattr(firing, "MAX_RUNS_A_MINUTE", None)
    assert APIClient(raise_request_exception=False).post(address).status_code == 500
    assert "/api/hook/ilw_…" in lines[0]
    assert address.rpartition("/")[2] not in "".join(lines)


def test_a_flood_and_a_large_body_are_refused(automate, clock, monkeypatch):
    monkeypatch.setattr(firing, "MAX_RUNS_A_MINUTE", 2)
    monkeypatch.setattr(firing, "MAX_UNFINISHED_RUNS", 3)
    address = automate(webhook=True).address
    assert post(address, "x" * (webhook_bodies.MAX_BYTES + 1)).status_code == 413
    assert [post(address, key=key).status_code for key in "abca"] == [202, 202, 429, 202]
    clock.set("2027-01-04T00:01Z")
    assert post(address).status_code == 202
    crowded = post(address)
    assert (crowded.status_code, crowded["Retry-After"]) == (429, "30")


def test_nobody_makes_their_words_run_as_another_and_an_owner_is_for_good(automate, api, api_as, make_user, agent):
    boss, operator = make_user(is_superuser=True), make_user(is_operator=True)
    fields = {"name": "n", "agentId": agent.pk, "message": "Go."}
    for client in (api, api_as(operator)):
        assert client.post("/api/automation", fields | {"userId": boss.pk}).status_code == 403
    automation = automate()
    assert api.patch(automation.path, {"userId": boss.pk}).status_code == 400
    assert api_as(boss).post("/api/automation", fields | {"userId": make_user().pk}).status_code == 400
    started = api_as(boss).post(f"{automation.path}/run").data
    turn = Turn.objects.get(pk=started["turnId"])
    assert (turn.session.user, turn.key_id) == (automation.user, None)


def test_naming_another_owner_does_not_tell_what_they_own(automate, api_as, make_user, owner, agent):
    automate(name="Layoffs")
    other = api_as(make_user(groups=owner.groups.all()))
    own = other.post("/api/automation", {"name": "n", "agentId": agent.pk, "message": "Go."}).data
    hit, miss = (other.patch(f"/api/automation/{own['id']}", {"userId": owner.pk, "name": n}) for n in ("Layoffs", "x"))
    assert (hit.status_code, hit.data) == (400, miss.data)


def test_a_key_that_ends_gets_no_address_that_would_outlast_it(owner, agent):
    token = issue_key(Key(name="short", user=owner, expires_at=timezone.now() + timedelta(hours=1)))
    fields = {"name": "n", "agentId": agent.pk, "message": "Go.", "webhook": True}
    assert APIClient().post("/api/automation", fields, headers={"Authorization": f"Bearer {token}"}).status_code == 403
    assert not Automation.objects.exists()


def test_runs_are_listed_by_their_automation_and_not_among_the_chats(automate, api, api_as, make_user, agent):
    automation, chat = automate(), api.post("/api/session", {"agentId": agent.pk}).data["id"]
    run = api.post(f"{automation.path}/run").data["sessionId"]

    def listed(client, **query):
        return [session["id"] for session in client.get("/api/session", query).data["items"]]

    assert listed(api, automationId=automation.pk) == listed(api, keyword="Nightly") == [run]
    assert listed(api_as(make_user(is_auditor=True)), automationId=automation.pk) == [run]
    assert listed(api_as(make_user(is_operator=True)), automationId=automation.pk) == []
    api.delete(automation.path)
    tasks.tidy()
    assert (listed(api), listed(api, keyword="Nightly")) == ([chat], [run])
