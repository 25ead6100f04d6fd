"""Files that do not fit the context."""

import re

import pytest

from apps.agents import actions as bindings
from apps.agents.models import Agent
from apps.audit.models import CallRecord
from apps.policies.models import Policy
from apps.servers.models import Tool
from apps.turns import actions
from apps.turns.forks import fork_session
from apps.turns.models import Session
from tests.scripted_model import call, context_exceeded
from tests.uploads.samples import log

READERS = {"search_attachments", "read_attachment"}
FIND = {"query": "Where is order PO-10777?"}
LINE = "Order PO-10777 was shipped"
LONG = {"orders.log": log(1000)}


@pytest.fixture(autouse=True)
def small_context(card):
    card(context_tokens=20_000)


def handle_in(request):
    return re.search(r"file-[0-9a-f]{8}", request.messages[0].text)[0]


def test_a_long_file_is_searched_through_the_gateway(send, model):
    model.reply(call("search_attachments", FIND))

    send("Where is it?", LONG)

    first, second = model.requests
    assert set(first.tools) == READERS
    assert "too long to be shown" in first.messages[0].text
    assert "PO-1" not in first.messages[0].text
    assert LINE in second.results[0].text.split("[file-")[1]
    assert list(CallRecord.objects.values_list("tool_name", "status")) == [("search_attachments", "succeeded")]


def test_reading_on_gives_all_of_it(send, card, model):
    card(context_tokens=40_000)
    content, read = log(1300), []

    def read_on(request):
        if "<transcript>" in request.text:
            return "NOTES"
        head, _, text = request.results[0].text.partition("\n") if request.results else ("start=1", "", "")
        read.append(text)
        start = re.search(r"start=(\d+)", head)
        return call("read_attachment", {"file": handle_in(request), "start": int(start[1])}) if start else "Done."

    model.respond(read_on)
    send("Read all of it.", {"orders.log": content})

    assert "".join(read) == content.decode()


def test_of_files_that_are_too_long_together_the_newest_and_smallest_are_whole(send, model):
    send("One.", {"a.log": log(200, "packed")})
    send("Two.", {"b.log": log(250, "weighed"), "c.log": log(150, "returned")})

    assert not model.requests[0].tools
    said = repr(model.requests[1].body)
    assert [word in said for word in ("packed", "weighed", "returned")] == [False, False, True]
    assert said.count("too long to be shown") == 2


def test_a_file_that_the_provider_finds_too_long_is_searched(send, model):
    model.reply(context_exceeded())

    send("Read.", {"a.log": log(100)})

    assert [("PO-10099" in repr(each.body), set(each.tools)) for each in model.requests] == [
        (True, set()),
        (False, READERS),
    ]


def test_a_file_stays_within_reach_after_a_summary(send, model):
    send("Read.", {"a.log": log(100)})
    for _ in range(3):
        send("Go on. " * 1100)
    model.reply(call("search_attachments", {"query": "PO-10077"}))
    send("Find it.")

    asked, answered = model.requests[-2:]
    assert "NOTES" in asked.messages[0].text
    assert '"a.log"' in asked.messages[0].text
    assert "Order PO-10077" in answered.results[0].text


def test_plans_and_tool_search_can_use_it(send, model, session):
    bindings.set_skills(session.agent, list(Tool.objects.filter(server__code="samples")))
    Agent.objects.update(tool_search="on")
    model.reply(call("search_attachments", FIND))
    send("Where is it?", LONG)
    assert LINE in model.requests[-1].results[0].text

    Agent.objects.update(tool_search="off", mode="plan")
    model.reply(call("submit_plan", {"steps": [{"id": "find", "tool": "search_attachments", "arguments": FIND}]}))
    send("Again.")
    assert "search_attachments" in model.requests[-1].system
    assert LINE in model.requests[-1].results[0].text


def test_it_reaches_a_forks_files_and_no_other_sessions(send, model, session):
    send("Keep it.", LONG)
    fork, other = fork_session(session), actions.start_session(Session(user=session.user, agent=session.agent))
    reading = call("read_attachment", {"file": handle_in(model.requests[0])})

    model.reply(reading)
    send("Read.", {"other.log": log(1000, "returned")}, to=other)
    assert "no such file" in model.requests[-1].results[0].text

    actions.delete_session(session)
    model.reply(reading)
    send("Read.", to=fork)
    assert "Order PO-10000 was shipped" in model.requests[-1].results[0].text


def test_where_rules_deny_the_tools_the_model_is_told_that_it_cannot_read(send, model):
    Policy.objects.create(effect="DENY", tool_name="*")

    send("Read.", LONG)

    assert not model.requests[0].tools
    assert "could not read it" in model.requests[0].messages[0].text


def test_a_private_key_is_masked_wherever_the_passages_end(send, model):
    lines = "\n".join(f"MIIEvQ{number:02}" + "Qx7b" * 14 for number in range(26))
    key = f"-----BEGIN PRIVATE KEY-----\n{lines}\n-----END PRIVATE KEY-----\n"
    Agent.objects.update(mask=["secrets"])
    model.reply(*(call("read_attachment", {"file": "a.log", "start": start, "count": 1}) for start in (1, 2, 3)))

    send("Read.", {"a.log": log(10) + key.encode() + log(1000)})

    assert [("Qx7b" in result.text, result.is_error) for result in model.requests[-1].results] == [(False, False)] * 3
