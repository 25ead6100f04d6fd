import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from tests.conversations import Conversation, Socket, build_agent
from tests.scripted_model import call, hold, text, thinking


def read_sse(response):
    last_id = None
    for line in response.iter_lines():
        if line.startswith("id: "):
            last_id = int(line[4:])
        elif line.startswith("data: "):
            event = json.loads(line[6:])
            assert event.get("seq", last_id) == last_id
            yield event


def close_code(socket):
    with pytest.raises(ConnectionClosed) as closed:
        socket.until("never")
    return closed.value.rcvd.code


def test_deltas_arrive_before_the_block_ends_and_add_up_to_it(converse, model):
    chat, pause = converse(), hold()
    model.reply(thinking("Let me see."), text("😀 Hel", pause, "lo ", "world"))
    with chat.socket() as socket:
        socket.send(type="message", text="Hi")
        socket.until("block.delta", text="😀 Hel")
        pause.release()
        socket.until("result")
    texts = {}
    for delta in (event for event in socket.seen if event["type"] == "block.delta"):
        assert (delta["offset"], delta["sessionId"]) == (len(texts.get(delta["blockId"], "")), chat.id)
        texts[delta["blockId"]] = texts.get(delta["blockId"], "") + delta["text"]
    assert list(texts.values()) == ["Let me see.", "😀 Hello world"]


def test_a_late_joiner_first_gets_the_text_so_far(converse, model):
    chat, pause = converse(), hold()
    model.reply(text("**One** ", "two ", pause, "three"))
    with chat.socket() as first:
        chat.send("Count")
        first.until("block.delta", lambda delta: delta["text"].endswith("two "))
        with chat.socket(f"after={first.durable[-1]['seq']}&html=1") as late:
            joined = late.until("block.delta")
            pause.release()
            ended = late.until("block.end")
    assert (joined["offset"], joined["text"]) == (0, "**One** two ")
    assert ended["block"]["html"] == "<p><strong>One</strong> two three</p>\n"
    assert joined["html"] == "<p><strong>One</strong> two</p>\n"


def test_a_reconnect_at_any_seq_ends_with_the_same_events(converse, model):
    chat = converse()
    model.reply(thinking("Hm."), call("math_add", {"a": 1, "b": 1}))
    model.reply("Two\u2028lines.")
    with chat.socket() as live:
        chat.send("Add")
        live.until("result")
    for seq in range(len(live.durable)):
        with chat.socket(f"after={seq}") as again:
            again.until("result")
        assert again.seen == live.durable[seq:]
    with chat.api.stream("GET", f"{chat.path}/events", headers={"Last-Event-ID": "3"}) as response:
        events = read_sse(response)
        assert [next(events) for _ in live.durable[3:]] == live.durable[3:]


def test_a_stream_heals_when_a_broadcast_is_lost(site, converse):
    chat = converse()
    with chat.socket() as socket:
        turn = chat.send(call={"tool": "math_add", "arguments": {"a": 1, "b": 1}})
        seq = socket.until("result")["seq"] + 1
        row = [chat.id, seq, turn, '{"type": "unannounced"}']
        site.sql("INSERT INTO turns_event (session_id, seq, turn_id, body) VALUES (%s, %s, %s, %s)", row)
        site.sql("UPDATE turns_session SET last_seq = %s WHERE id = %s", [seq, chat.id])
        assert socket.until("unannounced")["seq"] == seq
    site.sql("DELETE FROM turns_event WHERE session_id = %s AND seq = %s", [chat.id, seq])


def test_sending_again_after_a_reconnect_makes_one_turn(converse, model):
    chat = converse()
    model.reply("Once.")
    accepted = []
    for _ in range(2):
        with chat.socket() as socket:
            socket.send(type="message", text="Hi", idempotencyKey="k1")
            accepted.append(socket.until("accepted", idempotencyKey="k1")["turnId"])
    assert accepted == [chat.send("Hi", idempotencyKey="k1")] * 2
    assert chat.result(accepted[0])["answer"] == "Once."
    assert chat.api.post(f"{chat.path}/turn", json={"message": "Other", "idempotencyKey": "k1"}).status_code == 409


def test_a_client_that_reads_nothing_holds_nobody_back(converse, model):
    chat = converse()
    model.reply(*(text(*["x" * 10_000] * 10) for _ in range(40)))
    with chat.socket() as stuck:
        assert chat.say("Flood")["success"]
        stuck.until("result")
    assert [event["seq"] for event in stuck.durable] == [event["seq"] for event in chat.events]


@pytest.mark.parametrize(
    "frame", ["{", "[]", '{"type": "dance"}', '{"type": "message"}', '{"type": "call", "tool": []}']
)
def test_a_bad_frame_gets_an_error_and_the_socket_stays_open(converse, frame):
    with converse().socket() as socket:
        socket.connection.send(frame)
        assert socket.until("error")["detail"]
        socket.send(type="call", tool="math_add", arguments={"a": 1, "b": 2})
        assert socket.until("result")["answer"] == "3"


def test_revoking_a_key_or_deactivating_a_user_ends_their_streams(site):
    person = site.make_user("streamer", roles=["Operator"])
    spare = site.create("key", name="spare", userId=person.id)
    chat = Conversation(site, build_agent(site), person.key)
    chat.say(call={"tool": "math_add", "arguments": {"a": 1, "b": 2}})
    with (
        Socket(site, chat.id, spare["key"]) as revoked,
        chat.socket() as deactivated,
        chat.api.stream("GET", f"{chat.path}/events") as response,
    ):
        revoked.until("result")
        site.api.delete(f"/api/key/{spare['id']}").raise_for_status()
        assert close_code(revoked) == 4401
        deactivated.until("result")
        site.api.patch(f"/api/user/{person.id}", json={"isActive": False}).raise_for_status()
        assert close_code(deactivated) == 4401
        assert list(read_sse(response))[-1]["type"] == "result"


def test_a_session_id_is_no_credential(site, converse):
    chat = converse()
    with Socket(site, chat.id, site.make_user("nosy", roles=["Operator"]).key) as socket:
        assert close_code(socket) == 4404
    with Socket(site, chat.id, "wrong") as socket:
        assert close_code(socket) == 4401
    with Socket(site, chat.id, site.make_user("reader", roles=["Auditor"]).key) as socket:
        socket.send(type="message", text="In your name")
        assert "another person" in socket.until("error")["detail"]
    assert chat.events == []


def test_a_page_on_another_origin_cannot_connect(site, converse):
    address = f"{site.url.replace('http', 'ws')}/ws/session/{converse().id}"
    with pytest.raises(InvalidStatus, match="403"), connect(address, origin="http://127.0.0.1:1", proxy=None):
        pass


def test_chat_waits_for_the_result_and_goes_on_in_the_same_session(site, model):
    body = {"agentId": build_agent(site, model)["id"], "message": "Hi", "idempotencyKey": "only once"}
    model.reply("Hello.")
    first = site.api.post("/api/chat", json=body).json()
    assert (first["success"], first["answer"], first["usage"]["outputTokens"]) == (True, "Hello.", 20)
    assert site.api.post("/api/chat", json=body).json() == first
    failed = site.api.post("/api/chat", json=body | {"sessionId": first["sessionId"], "idempotencyKey": ""})
    assert (failed.status_code, failed.json()["success"]) == (200, False)
    assert len(model.requests[1].messages) == 3


def test_chat_ends_with_401_when_its_key_is_revoked_while_it_waits(site, converse, model):
    chat, key = converse(), site.create("key", name="brief")
    model.reply(thinking_hard := hold())
    body = {"agentId": chat.agent["id"], "sessionId": chat.id, "message": "Hi"}
    with ThreadPoolExecutor() as threads:
        asking = threads.submit(site.client_for(key["key"]).post, "/api/chat", json=body)
        thinking_hard.wait()
        site.api.delete(f"/api/key/{key['id']}").raise_for_status()
        refused = asking.result(60)
    assert (refused.status_code, refused.headers["WWW-Authenticate"], list(refused.json())) == (
        401,
        "Bearer",
        ["detail"],
    )


def test_chat_returns_at_once_when_it_or_an_earlier_turn_waits_for_approval(converse, model):
    chat = converse()
    model.reply(call("pay_supplier", {"order_id": "PO-1001", "amount": 5}))
    body = {"agentId": chat.agent["id"], "sessionId": chat.id, "message": "Pay"}
    held, behind = (chat.api.post("/api/chat", json=body).json() for _ in range(2))
    assert held["status"] == behind["status"] == "waiting_approval"
    assert held["approvalIds"] == behind["approvalIds"] == [chat.wait("approval")["approvalId"]]


def test_chat_events_end_with_the_result_and_leaving_cancels_nothing(converse, model):
    chat, pause = converse(), hold()
    model.reply(text("Stay", pause, "ing"))
    model.reply("Whole.")
    body = {"agentId": chat.agent["id"], "sessionId": chat.id, "message": "Hi"}
    with chat.api.stream("POST", "/api/chat/events", json=body, headers={"Accept": "text/event-stream"}) as response:
        turn = next(event for event in read_sse(response) if event["type"] == "block.delta")["turnId"]
    pause.release()
    assert chat.result(turn)["answer"] == "Staying"
    with chat.api.stream("POST", "/api/chat/events", json=body) as response:
        events = list(read_sse(response))
    assert (events[0]["status"], events[-1]["answer"]) == ("queued", "Whole.")
