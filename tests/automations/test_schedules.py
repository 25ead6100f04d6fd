from datetime import UTC, datetime, timedelta

import pytest

from apps.automations import actions, schedule_words
from apps.automations.models import Automation
from apps.turns.models import Session
from tests.automations.runs import end_runs


def fired(automation):
    """The scheduled times, in UTC, that made a run."""
    return [key[5:16] for key in automation.runs.order_by("pk").values_list("key", flat=True)]


@pytest.mark.parametrize(
    ("cron", "start", "hours", "expected"),
    [
        # New York skips from 02:00 to 03:00 at 07:00 UTC on 14 March, and repeats 01:00 at 06:00 UTC on 7 November.
        ("30 2 * * *", "2027-03-14T06:00Z", 2, ["03-14T07:00"]),
        ("0,30 2,3 * * *", "2027-03-14T06:00Z", 2, ["03-14T07:00", "03-14T07:30"]),
        ("30 1 * * *", "2027-11-07T05:00Z", 3, ["11-07T05:30"]),
        ("30 1 * * *", "2027-11-07T06:10Z", 1, []),
        ("30 * * * *", "2027-03-14T06:00Z", 2, ["03-14T06:30", "03-14T07:30"]),
        ("30 * * * *", "2027-11-07T05:00Z", 3, ["11-07T05:30", "11-07T06:30", "11-07T07:30"]),
    ],
)
def test_a_change_of_the_clocks_neither_loses_nor_doubles_a_run(automate, clock, cron, start, hours, expected):
    clock.set(start)
    automation = automate(cron=cron, timeZone="America/New_York")
    for _half_hour in range(hours * 2):
        clock.sweep_at((clock.now + timedelta(minutes=30)).isoformat())
        end_runs()
    assert fired(automation) == expected


def test_after_downtime_it_runs_once_and_goes_on_from_now(automate, clock, api):
    automation = automate(cron="@hourly")
    clock.sweep_at("2027-01-09T10:20Z")
    end_runs()
    clock.sweep_at("2027-01-09T10:21Z")
    assert fired(automation) == ["01-04T01:00"]
    assert api.get(automation.path).data["nextRunAt"] == "2027-01-09T11:00:00Z"


def test_a_time_that_comes_due_again_makes_no_second_run(automate, clock):
    automation = automate(cron="@hourly")
    clock.sweep_at("2027-01-04T01:00Z")
    end_runs()
    Automation.objects.update(next_run_at=datetime(2027, 1, 4, 1, tzinfo=UTC))
    clock.sweep_at("2027-01-04T01:01Z")
    assert Session.objects.count() == len(fired(automation)) == 1


def test_times_that_pass_while_a_scheduled_run_goes_on_are_skipped_and_counted(automate, clock, api):
    automation = automate(cron="* * * * *")
    api.post(f"{automation.path}/run")
    for minute in (1, 2, 3):
        clock.sweep_at(f"2027-01-04T00:0{minute}Z")
    end_runs()
    clock.sweep_at("2027-01-04T00:04Z")
    runs = api.get(f"{automation.path}/runs").data["items"]
    assert [(run["trigger"], run["status"], run["skipped"]) for run in runs] == [
        ("schedule", "queued", 0),
        ("schedule", "succeeded", 2),
        ("manual", "succeeded", 0),
    ]


def test_only_an_edit_of_the_timing_moves_the_next_run_and_none_is_made_up_for_the_time_off(automate, clock, api):
    automation = automate(cron="0 2 * * *")

    def next_after(**changes):
        return api.patch(automation.path, changes).data["nextRunAt"]

    clock.set("2027-01-04T02:00:01Z")
    assert next_after(message="Go on.") == "2027-01-04T02:00:00Z"
    assert next_after(timeZone="Asia/Shanghai") == "2027-01-04T18:00:00Z"
    assert next_after(cron="0 3 * * *") == "2027-01-04T19:00:00Z"
    assert next_after(enabled=False) is None
    clock.sweep_at("2027-01-08T00:00Z")
    assert next_after(enabled=True) == "2027-01-08T19:00:00Z"
    clock.sweep_at("2027-01-08T00:01Z")
    assert next_after(cron=None) is None
    assert not fired(automation)


def test_a_time_zone_that_has_gone_switches_off_only_its_own_automation(automate, clock):
    broken, sound = automate(cron="@hourly"), automate(name="Sound", cron="@hourly")
    Automation.objects.filter(pk=broken.pk).update(time_zone="Atlantis/Gone")
    clock.sweep_at("2027-01-04T01:00Z")
    broken.refresh_from_db()
    assert (broken.enabled, fired(sound)) == (False, ["01-04T01:00"])
    assert "no further time" in broken.off_reason


def test_a_mistake_in_the_timing_is_named(api, agent):
    for field, value, words in [
        ("cron", "* * * * * *", "five fields"),
        ("cron", "every night", "five fields"),
        ("cron", "61 * * * *", "minute"),
        ("cron", "0 0 31 2 *", "day of the month"),
        ("cron", "0 0 * * FUN", "day of the week"),
        ("cron", "0 0 */31 * 1#5", "never"),
        ("timeZone", "../../etc/passwd", "no such time zone"),
    ]:
        reply = api.post("/api/automation", {"name": "n", "agentId": agent.pk, "message": "Go.", field: value})
        assert (reply.status_code, words in reply.data[field][0]) == (400, True), reply.data


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("@daily", "At 00:00, every day"),
        ("30 9,17 * * 1-5", "At 09:30, 17:30, on Monday to Friday"),
        ("*/15 9-17 * * sat,0", "Every 15 minutes during 09:00–17:59, on Saturday, Sunday"),
        ("*/25 * * * *", "Every hour at minute 0, 25, 50, every day"),
        ("* * L 1-3 *", "Every minute, on the last day of the month, in January to March"),
        ("0 8 1 * 5#2", "At 08:00, on day 1 of the month and on the second Friday of the month"),
        ("0 8 */15 * 1", "At 08:00, on day 1, 16, 31 of the month if it is Monday"),
        ("0 8 1-31 * 1", "At 08:00, every day"),
    ],
)
def test_a_schedule_is_put_into_words(cron, words):
    assert schedule_words.describe(cron) == words


def test_a_restored_backup_does_not_run_what_may_have_run_since(automate, clock):
    automation = automate(cron="@daily")
    clock.set("2027-01-06T12:00Z")
    actions.skip_missed_times()
    clock.sweep_at("2027-01-06T12:01Z")
    clock.sweep_at("2027-01-07T00:00Z")
    assert fired(automation) == ["01-07T00:00"]


def test_the_preview_speaks_the_readers_language(api, clock):
    query = {"cron": "30 9,17 * * 1-5", "timeZone": "Asia/Shanghai"}
    preview = api.get("/api/automation/preview", query, headers={"Accept-Language": "zh-hans"}).data
    assert preview["scheduleInWords"] == "星期一至星期五，09:30、17:30"
    assert preview["nextRuns"][0] == "2027年1月4日 星期一 09:30 CST"
