from itertools import cycle, islice

import pytest

from tests.scripted_model import call, thinking

# Nobody has marked these read-only.
WRITES = {"echo": {"text": "a"}, "add": {"a": 1, "b": 2}, "pay": {"amount": 1}, "link": {}}


@pytest.fixture
def pay(box):
    return lambda amount: call(f"{box['code']}__pay", {"amount": amount})


def test_a_held_call_frees_the_worker_and_resumes_with_the_same_prompt(site, converse, model, tool_server, box, pay):
    chat = converse(server=box, instruction="Before.")
    model.reply(thinking("Careful."), pay(5))
    model.reply("Paid.")
    turn = chat.send("Pay")
    (approval,) = chat.wait("turn.status", status="waiting_approval")["approvalIds"]
    assert site.sql("SELECT lease_token, due_at FROM turns_turn WHERE id = %s", [turn]) == [(None, None)]
    assert tool_server.ledger == []
    site.api.patch(f"/api/agent/{chat.agent['id']}", json={"instruction": "After."})
    chat.decide(approval)
    assert chat.result(turn)["answer"] == "Paid."
    assert tool_server.ledger == [{"amount": 5}]
    assert (model.requests[1].system, model.requests[1].messages[1].thinking) == ("Before.", ["Careful."])
    assert [event["status"] for event in chat.events if event["type"] == "approval"] == ["pending", "approved"]


def test_a_rejections_comment_goes_to_the_model_and_a_later_turn_asks_again(converse, model, tool_server, box, pay):
    chat = converse(server=box)
    model.respond(lambda request: request.results[0].text if request.results else pay(5))
    turn = chat.send("Pay")
    chat.decide(chat.wait("approval")["approvalId"], "reject", comment="Wrong supplier.")
    assert "Wrong supplier." in chat.result(turn)["answer"]
    chat.wait("approval", status="pending", turnId=chat.send("Pay anyway"))
    assert tool_server.ledger == []


def test_parallel_calls_wait_for_every_decision(converse, model, tool_server, box, pay):
    chat = converse(server=box, allow=["echo"])
    model.reply(pay(1), call(f"{box['code']}__echo", {"text": "free"}), pay(2))
    model.reply("Done.")
    turn = chat.send("Pay both")
    first, second = chat.wait("turn.status", status="waiting_approval")["approvalIds"]
    chat.decide(first)
    assert chat.site.sql("SELECT due_at FROM turns_turn WHERE id = %s", [turn]) == [(None,)]
    assert tool_server.calls == []
    chat.decide(second, "reject")
    assert chat.result(turn)["success"]
    assert tool_server.ledger == [{"amount": 1}]
    assert sorted(block["status"] for block in chat.blocks("tool")) == ["rejected", "succeeded", "succeeded"]


def test_a_yes_can_be_taken_back_while_the_turn_still_waits(converse, model, tool_server, box, pay):
    chat = converse(server=box)
    model.reply(pay(1), pay(2))
    model.reply("Done.")
    turn = chat.send("Pay both")
    first, second = chat.wait("turn.status", status="waiting_approval")["approvalIds"]
    for approval, verb in [(first, "approve"), (first, "withdraw"), (second, "approve")]:
        chat.decide(approval, verb)
    assert chat.result(turn)["success"]
    assert tool_server.ledger == [{"amount": 2}]


def test_an_approval_given_before_the_worker_has_paused_still_resumes(site, converse, model, tool_server, box, pay):
    chat = converse(server=box)
    model.reply(pay(3))
    model.reply("Paid.")
    # Approves in the very transaction that asks, which is sooner than any person could.
    site.sql(f"""
        CREATE FUNCTION approve_at_once() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            UPDATE gateway_approval SET status = 'approved' WHERE id = NEW.approval_id AND session_id = '{chat.id}';
            IF FOUND THEN NEW.decider_id = {chat.get()["userId"]}; END IF;
            RETURN NEW;
        END $$;
        CREATE TRIGGER approve_at_once BEFORE INSERT ON gateway_signoff FOR EACH ROW EXECUTE FUNCTION approve_at_once()
    """)
    try:
        assert chat.say("Pay")["answer"] == "Paid."
    finally:
        site.sql("DROP FUNCTION approve_at_once CASCADE")
    assert tool_server.ledger == [{"amount": 3}]


def test_an_expired_approval_lets_the_turn_go_on_without_the_call(site, converse, model, tool_server, box, pay):
    chat = converse(server=box)
    model.respond(lambda request: request.results[0].text if request.results else pay(5))
    turn = chat.send("Pay")
    site.sql("UPDATE gateway_approval SET expires_at = now() WHERE id = %s", [chat.wait("approval")["approvalId"]])
    assert "expired" in chat.result(turn)["answer"]
    assert tool_server.ledger == []


def test_stopping_a_turn_cancels_its_approval(converse, model, box, pay):
    chat = converse(server=box)
    model.reply(pay(5))
    turn = chat.send("Pay")
    approval = chat.wait("approval")["approvalId"]
    chat.post("/cancel")
    assert chat.result(turn)["status"] == "cancelled"
    assert chat.api.get(f"/api/approval/{approval}").json()["status"] == "cancelled"
    assert chat.api.post(f"/api/approval/{approval}/approve", json={}).status_code == 409
    assert [record["status"] for record in chat.calls] == ["cancelled"]


def test_fifty_calls_with_four_writing_tools_ask_four_times_and_a_fork_asks_again(site, converse, model, box):
    chat = converse(server=box)
    writes = cycle(call(f"{box['code']}__{name}", arguments) for name, arguments in WRITES.items())
    asked = 0

    def is_news(event):
        return event["status"] not in ("queued", "running")

    for number in range(5):
        for write in islice(writes, 2):
            model.reply(*[call("math_add", {"a": number, "b": b}) for b in range(3)], write, write)
        model.reply("Done.")
        turn = chat.send("Go on")
        with chat.socket() as socket:
            while "approvalIds" in (event := socket.until("turn.status", is_news, turnId=turn)):
                chat.decide(event["approvalIds"][0], **{"for": "conversation"})
                asked += 1
    assert (asked, [block["status"] for block in chat.blocks("tool")]) == (4, ["succeeded"] * 50)

    fork = chat.fork()
    model.reply(next(writes))
    fork.wait("turn.status", status="waiting_approval", turnId=fork.send("Go on"))
    fork.post("/cancel")
    assert site.api.get(f"/api/grant?sessionId={chat.id}").json()["total"] == 4
