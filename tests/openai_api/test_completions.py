"""`/v1` through the `openai` package."""

import io
import json
from base64 import b64encode

import openai
import PIL.Image
import pytest
from pydantic import BaseModel, Field

from apps.openai_api import fields
from apps.openai_api.errors import Refusal
from tests.conversations import Conversation, assert_well_formed, build_agent
from tests.openai_api.talk import chat, content_of
from tests.scripted_model import call, cut, hold, max_tokens, refusal, status, text, thinking


class Order(BaseModel):
    total: int = Field(ge=1)
    note: str | None = None


def test_the_models_are_the_agents_that_are_shared(sdk, site, clerk):
    hidden = build_agent(site)["code"]
    listed = [model.id for model in sdk.models.list()]
    assert clerk["code"] in listed
    assert hidden not in listed
    assert sdk.models.retrieve(clerk["code"]).name == clerk["name"]
    for ask in (sdk.models.retrieve, lambda code: sdk.chat.completions.create(model=code, messages=chat("Hi"))):
        with pytest.raises(openai.NotFoundError) as raised:
            ask(hidden)
        assert raised.value.code == "model_not_found"
    with pytest.raises(openai.AuthenticationError, check=lambda error: error.code == "invalid_api_key"):
        sdk.with_options(api_key="wrong").models.list()
    with pytest.raises(openai.NotFoundError, match="has only /v1/models"):
        sdk.embeddings.create(model=clerk["code"], input="Hi")


def test_a_history_becomes_a_session_and_the_system_message_adds_to_the_instruction(sdk, site, model, clerk, member):
    site.api.patch(f"/api/agent/{clerk['id']}", json={"instruction": "Be a clerk."}).raise_for_status()
    model.reply("Let me add.", call("math_add", {"a": 2, "b": 3}))
    model.reply("It is 5.")
    weather = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": "{}"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "assistant", "content": "Welcome."},
        *chat("Rain?"),
        {"role": "assistant", "content": None, "tool_calls": [weather]},
        {"role": "tool", "tool_call_id": "c1", "content": "Sun"},
        {"role": "user", "content": [{"type": "text", "text": "2 + 3?"}]},
    ]
    raw = sdk.chat.completions.with_raw_response.create(
        model=clerk["code"], messages=messages, temperature=0.2, max_tokens=50, n=1, tools=[]
    )
    reply = raw.parse()
    assert (content_of(reply), reply.choices[0].finish_reason, reply.usage.total_tokens) == ("It is 5.", "stop", 240)
    assert raw.headers["Interlock-Ignored-Fields"] == "max_tokens, temperature"
    assert model.requests[0].system == "Be a clerk.\n\nBe brief."
    assert [said.text for said in model.requests[0].messages[1:]] == [
        "Welcome.",
        "Rain?",
        "[Called the tool weather with {}]",
        "[A tool call returned:]\n\nSun\n\n2 + 3?",
    ]
    session = Conversation(site, clerk, member.key, raw.headers["Interlock-Session-Id"])
    assert_well_formed(session.events)
    assert (session.get()["title"], session.fork().get("/messages")["total"]) == ("Rain?", 8)


def test_a_stream_comes_as_it_is_written_and_its_conversation_stays_one_session(create, sdk, clerk, model, turns):
    model.reply(thinking("Hm."), "Let me add.", call("math_add", {"a": 2, "b": 3}))
    model.reply(text("It is ", pause := hold(), "5."))
    chunks = []
    for chunk in create(messages=chat("2 + 3?"), stream=True, stream_options={"include_usage": True}):
        chunks.append(chunk)
        if content_of(chunks).endswith("It is "):
            pause.release()
    assert content_of(chunks) == "Let me add.\n\nIt is 5."
    assert (chunks[-2].choices[0].finish_reason, chunks[-1].usage.prompt_tokens) == ("stop", 200)

    model.respond(lambda request: f"I saw {sum(len(said.results) for said in request.messages)}.")
    for question in ("And?", "Or?"):
        messages = chat("2 + 3?", content_of(chunks), question)
        with sdk.chat.completions.stream(model=clerk["code"], messages=messages) as stream:
            assert content_of(stream.get_final_completion()) == "I saw 1."
    first, second, edited = turns()
    assert first == second != edited
    assert "And?" not in json.dumps(model.requests[-1].body)


def test_images_and_files_become_attachments_of_the_session(create, model, turns):
    def data_url(media_type, content):
        return f"data:{media_type};base64,{b64encode(content).decode()}"

    def file(content):
        return {"type": "file", "file": {"filename": "notes.txt", "file_data": data_url("text/plain", content)}}

    PIL.Image.new("RGB", (8, 8)).save(png := io.BytesIO(), "PNG")
    image = {"type": "image_url", "image_url": {"url": data_url("image/png", png.getvalue())}}
    model.respond(lambda request: "Seen.")
    messages = chat([file(b"The gate code is 4711.")], "Noted.", [{"type": "text", "text": "And this?"}, image])
    create(messages=messages)
    create(messages=[*messages, *chat("", "Seen.", "Once more")[1:]])
    for request in model.requests:
        assert ("4711" in request.messages[0].text, request.messages[2].images) == (True, 1)
    assert len(set(turns())) == 1
    with pytest.raises(openai.BadRequestError, match="The file is empty") as raised:
        create(messages=chat([file(b"")]))
    assert raised.value.param == "messages[0].content[0]"


def test_a_response_format_gives_only_the_valid_answer(sdk, create, clerk, model):
    asked = {"model": clerk["code"], "messages": chat("How much?"), "response_format": Order}
    for _ in range(2):
        model.reply('{"total": 0, "note": null}')
        model.reply(f'```json\n{{"total": {10**30}, "note": null}}\n```')
    assert sdk.chat.completions.parse(**asked).choices[0].message.parsed == Order(total=10**30)
    with sdk.chat.completions.stream(**asked) as stream:
        assert stream.get_final_completion().choices[0].message.parsed == Order(total=10**30)
    model.reply("[]")
    model.reply('{"any": 1}')
    assert content_of(create(messages=chat("Any"), response_format={"type": "json_object"})) == '{"any": 1}'
    for ending, error in (
        (max_tokens, openai.LengthFinishReasonError),
        (refusal, openai.ContentFilterFinishReasonError),
    ):
        model.reply(ending(text('{"tot')))
        with pytest.raises(error):
            sdk.chat.completions.parse(**asked)


def test_failures_are_errors_that_the_sdk_does_not_repeat(create, model, site, clerk, turns):
    model.respond(lambda request: status(403, "No entry."))
    with pytest.raises(openai.InternalServerError, match="No entry") as raised:
        create(messages=chat("One"))
    assert (raised.value.status_code, raised.value.code, len(turns())) == (502, "turn_failed", 1)
    with pytest.raises(openai.APIError, match="No entry"):
        list(create(messages=chat("Two"), stream=True))
    with pytest.raises(openai.BadRequestError) as raised:
        create(messages=chat("Three"), n=2)
    assert raised.value.param == "n"

    model.reply(call("math_add", {"a": 2, "b": 3}))
    site.api.patch(f"/api/agent/{clerk['id']}", json={"tokensPerDay": 1}).raise_for_status()
    for question in ("Spends it all", "Finds none left"):
        with pytest.raises(openai.RateLimitError) as raised:
            create(messages=chat(question))
        assert (raised.value.code, raised.value.response.headers["x-should-retry"]) == ("insufficient_quota", "false")
    assert len(turns()) == 3


def test_a_stream_says_so_when_its_text_was_not_the_answer(create, model, turns):
    model.reply(cut(text("Wrong ", pause := hold(), "start")))
    model.reply("Right.")

    def read():
        for chunk in create(messages=chat("Hi"), stream=True):
            if content_of([chunk]):
                pause.release()

    with pytest.raises(openai.APIError) as raised:
        read()
    assert raised.value.code == "reply_broke_off"
    assert content_of(create(messages=chat("Hi"), stream=True)) == "Right."
    assert len(turns()) == 1


@pytest.mark.parametrize(
    ("body", "param"),
    [
        ({"tools": [{"type": "function"}]}, "tools"),
        ({"tool_choice": "required"}, "tool_choice"),
        ({"stop": ["\n"]}, "stop"),
        ({"logprobs": True}, "logprobs"),
        ({"guided_json": {}}, "guided_json"),
        ({"stream": "yes"}, "stream"),
        ({"model": None}, "model"),
        ({"response_format": {"type": "json_schema", "json_schema": {"schema": {"$ref": "a"}}}}, "response_format"),
        ({"response_format": {"type": "yaml"}}, "response_format"),
        ({"messages": chat("Hi", "Begin with")}, "messages"),
        ({"messages": chat("Hi") * 2001}, "messages"),
        ({"messages": chat("x" * 200_001)}, "messages[0]"),
        ({"messages": [{"role": ["user"]}]}, "messages[0].role"),
        ({"messages": chat([{"type": "image_url", "image_url": {"url": "/cat.png"}}])}, "messages[0].content[0]"),
        ({"messages": chat([{"type": "file", "file": {"file_id": "file-1"}}])}, "messages[0].content[0]"),
        ({"messages": chat([{"type": "file", "file": {"file_data": "not base64!"}}])}, "messages[0].content[0]"),
        ({"messages": chat(5)}, "messages[0].content"),
        ({"messages": chat([{"type": "input_audio"}])}, "messages[0].content[0]"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(body, param):
    with pytest.raises(Refusal) as raised:
        fields.read({"model": "clerk", "messages": chat("Hi")} | body)
    assert (raised.value.status, raised.value.body["error"]["param"]) == (400, param)


def test_the_chat_page_shows_a_history_that_began_with_a_greeting(sdk, clerk, model, open_chat):
    model.reply("Sunny.")
    messages = [{"role": "assistant", "content": "Welcome back."}, *chat("Rain?")]
    raw = sdk.chat.completions.with_raw_response.create(model=clerk["code"], messages=messages)
    page = open_chat(f"/chat/{raw.headers['Interlock-Session-Id']}")
    page.wait_for("succeeded", turn=1)
    assert "Welcome back." in page.turns.first.inner_text()
