"""These tests kill processes, so they keep away from the installation that the others share."""

import os
import signal

import pytest

from tests import chaos
from tests.conversations import Conversation, assert_well_formed, build_agent, register_server
from tests.harness.waiting import wait_for
from tests.scripted_model import call, hold, text


@pytest.fixture
def site(crash_site):
    return crash_site


@pytest.mark.parametrize("fault", chaos.FAULTS)
def test_no_fault_repeats_an_effect_loses_a_record_or_loses_a_turn(site, model, tool_server, fault):
    first_records = chaos.Chaos(site, model, tool_server, seed=fault).round(fault)
    if fault == "kill -9 worker":
        assert first_records["calling"] == first_records["planning"] == "unknown"
    elif "PostgreSQL" not in fault and "freeze" not in fault:
        assert set(first_records.values()) == {"succeeded"}


def test_a_frozen_worker_that_wakes_late_changes_no_turn_and_starts_no_call(site, model, tool_server):
    box = register_server(site, tool_server)
    chat, pause = Conversation(site, build_agent(site, model, server=box, allow=["pay"])), hold()
    model.reply(text("Too late", pause), call(f"{box['code']}__pay", {"amount": 1}))
    model.reply("From the second worker.")
    turn = chat.send("Pay")
    pause.wait()
    (frozen,) = chaos.signal_all(site, "worker", signal.SIGSTOP)
    try:
        pause.release()
        site.spawn("spare", "worker")
        assert chat.result(turn)["answer"] == "From the second worker."
        events = chat.events
    finally:
        os.kill(frozen, signal.SIGCONT)
        site.supervisor.stop("spare")
    # Once it has run a whole new turn, it has long dealt with the old one.
    assert Conversation(site, chat.agent).say(call={"tool": "math_add", "arguments": {"a": 1, "b": 1}})["success"]
    assert (chat.events, chat.calls, tool_server.ledger) == (events, [], [])
    assert_well_formed(events)


def test_after_a_crash_a_read_only_call_is_repeated_but_not_for_ever(site, model, tool_server):
    box = register_server(site, tool_server)
    site.sql("UPDATE servers_tool SET read_only = true WHERE wire_name = %s", [f"{box['code']}__block"])
    chat = Conversation(site, build_agent(site, model, server=box))
    model.reply(call(f"{box['code']}__block"))
    turn = chat.send("Kill the worker")
    for attempt in (1, 2, 3):
        wait_for(lambda: len(tool_server.calls) == attempt, chaos.DEADLINE_SECONDS)  # noqa: B023
        chaos.signal_all(site, "worker", signal.SIGKILL)
    assert "died 3 times" in chat.result(turn)["error"]
    assert (len(tool_server.calls), len(chat.calls)) == (3, 1)


def test_an_approval_outlasts_a_restart_of_everything(site):
    chat = Conversation(site, build_agent(site))
    turn = chat.send(call={"tool": "pay_supplier", "arguments": {"order_id": "PO-1001", "amount": 1234.5}})
    approval = chat.wait("approval")["approvalId"]
    site.stop()
    site.start()
    chat.decide(approval)
    assert chat.result(turn)["success"]
    assert [(record["status"], record["arguments"]["amount"]) for record in chat.calls] == [("succeeded", 1234.5)]
