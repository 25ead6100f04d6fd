"""With an output schema, a turn's `output` is valid or the turn fails and says why."""

import json

import pytest
from django.core.exceptions import ValidationError

from apps.agents.models import Agent
from apps.approvals import actions as approvals
from apps.approvals.models import Approval
from apps.policies.models import Policy
from apps.providers import output_formats
from apps.providers.models import ModelCard
from apps.turns import actions, output_schemas
from apps.turns.engine import worker
from apps.turns.forks import fork_session
from apps.turns.models import Turn
from apps.turns.prompt import Prompt
from tests.scripted_model import PROVIDERS, call, max_tokens, refusal, status, strict_outputs, text, thinking

TOTAL = {"type": "object", "properties": {"total": {"type": "integer", "minimum": 1}}, "required": ["total"]}
TREE = {"type": "object", "properties": {"kids": {"type": "array", "items": {"$ref": "#"}}}, "required": ["kids"]}
OPTIONAL = {"type": "object", "properties": {"note": {"type": ["string", "null"], "maxLength": 5}}}
EITHER = {
    "type": "object",
    "properties": {"pet": {"oneOf": [{"$ref": "#/$defs/cat"}, {"enum": ["none", 0]}]}},
    "required": ["pet"],
    "$defs": {"cat": TOTAL},
}
MAP = {"type": "object", "additionalProperties": {"type": "number"}}


def result_of(turn):
    return turn.session.events.filter(turn_id=turn.pk).latest("seq").body


@pytest.fixture
def ask(session, model, work):
    """`ask(schema, *replies)` gives the result of a turn of an agent without tools."""

    def take_turn(schema, *replies, provider="anthropic", **card):
        if card or not ModelCard.objects.filter(provider=provider).exists():
            Agent.objects.update(model=ModelCard.objects.create(**model.fields(provider, **card)))
        for reply in replies:
            model.reply(*(reply if isinstance(reply, list) else [reply]))
        return result_of(work(actions.accept_turn(session, Prompt("How much?", output_schema=schema))))

    return take_turn


@pytest.mark.parametrize("provider", PROVIDERS)
def test_any_schema_works_and_the_vendor_enforces_those_that_it_can(ask, model, provider):
    cases = [
        (TOTAL, {"total": 5}, True),
        (EITHER, {"pet": {"total": 2}}, True),
        (OPTIONAL, {}, provider == "anthropic"),
        (TREE, {"kids": [{"kids": []}]}, False),
        (MAP, {"a": 1.5}, False),
        ({"type": "array", "minItems": 2}, [1, 2], False),
        ({"type": "null"}, None, False),
        ({}, "anything", False),
    ]
    card = {"model": "qwen4"} if provider == "openai-compatible" else {}
    for schema, output, is_enforced in cases:
        result = ask(schema, [thinking("Let me see."), json.dumps(output)], provider=provider, **card)
        assert (result["success"], result["output"]) == (True, output)
        assert bool(model.requests[-1].output_schema) == is_enforced, schema
        assert json.dumps(schema, separators=(",", ":")) in model.requests[-1].system
    assert model.rejections == []


def test_the_scripted_model_refuses_those_schemas_as_they_were_written():
    for schema in (TOTAL, TREE, OPTIONAL, EITHER, MAP):
        with pytest.raises(Exception, match=r"is not supported|must be false"):
            strict_outputs.of_anthropic({"type": "json_schema", "schema": schema})
    with pytest.raises(Exception, match="all must be required"):
        strict_outputs.of_openai("json_schema", "a", output_formats.closed(OPTIONAL, takes_optional=True), True)


def test_a_card_learns_that_its_server_has_no_structured_output_but_nothing_from_one_schema(ask, model):
    assert ask(TOTAL, '{"total": 1}', provider="openai-compatible")["output"] == {"total": 1}
    assert ask(TOTAL, '{"total": 2}', provider="openai-compatible")["output"] == {"total": 2}
    assert len(model.rejections) == 1
    model.rejections.clear()
    assert ModelCard.objects.get().dialect["output_format"] is False

    for complaint in ("output_config.format.schema: too complex for compilation", "That will not do."):
        model.fussy = lambda request, said=complaint: "format" in request.body["output_config"] and status(400, said)
        assert ask(TOTAL, '{"total": 3}', thinking="low")["output"] == {"total": 3}
        assert not any(key.startswith("output") for key in Agent.objects.get().model.dialect)


@pytest.mark.parametrize(
    ("said", "output"),
    [
        ('```json\n{"a": 1}\n```', {"a": 1}),
        ('Here it is:\n\n```\n{"a": "```"}\n```\nAnything else?', {"a": "```"}),
        ('{"a": "```json 1```"}', {"a": "```json 1```"}),
        (f'{{"a": {10**30 + 1}}}', {"a": 10**30 + 1}),
    ],
)
def test_json_is_read_exactly_with_or_without_a_fence(said, output):
    answer, value = output_schemas.read_answer(said, {}, 1)
    assert value == json.loads(answer) == output


@pytest.mark.parametrize(
    ("said", "problem"),
    [
        ('{"total": NaN}', "NaN is not a finite number"),
        ('{"total": 1e999}', "1e999 is not a finite number"),
        ('{"total": 0, "total": 2}', "'total' is in one object twice"),
        ('{"total": 1} {"total": 2}', "Extra data"),
        ('```json\n{"total": 1}\n```\nor\n```json\n{"total": 2}\n```', "not one JSON value"),
        ("[" * 70 + "]" * 70, "nested more than 64"),
        ('{"total": true}', r"\$.total: True is not of type 'integer'"),
    ],
)
def test_what_is_doubtful_is_not_an_answer(said, problem):
    with pytest.raises(output_schemas.Misfit, match=problem):
        output_schemas.read_answer(said, TOTAL, 1)


@pytest.mark.parametrize(
    ("schema", "cause"),
    [
        ([], "as an object"),
        ({"properties": {"a": {"type": "banana"}}}, r"\$.properties.a.type"),
        ({"items": {"enum": []}}, r"\$.items.enum"),
        ({"$ref": "other.json"}, "other.json leads to nothing"),
        ({"items": {"pattern": "("}}, r"pattern \( is not"),
        ({"allOf": [{"$ref": "#"}]}, "circle"),
        ({"description": "x" * 100_000}, "100,000 characters"),
    ],
)
def test_a_bad_schema_is_refused_with_its_cause(schema, cause):
    with pytest.raises(ValidationError, match=cause):
        output_schemas.check(schema)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_misfit_is_corrected_and_the_next_turn_is_free_again(ask, model, provider):
    result = ask(OPTIONAL, [thinking("Hm."), '{"note": "too long"}'], '{"note": "ok"}', provider=provider)
    assert (result["output"], result["usage"]["inputTokens"]) == ({"note": "ok"}, 200)
    assert "$.note: 'too long' is too long" in model.requests[1].text
    assert "output" not in ask(None, "Plain words.", provider=provider)
    assert model.requests[2].system == ""


def test_corrections_are_bounded_and_a_retry_in_a_fork_begins_them_anew(ask, model, session, work):
    result = ask(TOTAL, *['{"total": 0}'] * 3)
    assert result["error"].endswith("fits the output schema. $.total: 0 is less than the minimum of 1")
    assert (result["status"], "output" in result, len(model.requests)) == ("failed", False, 3)

    fork = fork_session(session)
    model.reply("Five.")
    model.reply('{"total": 5}')
    assert result_of(work(actions.retry_turn(fork, fork.turns.get().pk)))["output"] == {"total": 5}
    assert [said.text for said in model.requests[3].messages] == ["How much?"]
    assert result_of(fork_session(fork).turns.latest("position"))["output"] == {"total": 5}


def test_the_last_step_names_the_misfit(ask):
    Agent.objects.update(max_steps=1)
    assert "not one JSON value" in ask(TOTAL, "Five.")["error"]


def test_a_reply_that_is_cut_off_or_declined_fails_even_if_it_parses(ask):
    number = {"type": "integer"}
    for ending, code in ((max_tokens, "reply_too_long"), (refusal, "model_declined")):
        result = ask(number, ending(text("12")))
        assert (result["errorParts"][0]["code"], "output" in result) == (code, False)


def test_another_worker_goes_on_from_a_stored_correction(ask, model, session, work, monkeypatch):
    take_step = worker.take_step

    async def one_step_then_stop(run):
        await take_step(run)
        await run.write(worker._release)

    with monkeypatch.context() as patch:
        patch.setattr(worker, "take_step", one_step_then_stop)
        ask(TOTAL, "Five.", "Six.", "Seven.")
    assert len(model.requests) == 1
    assert "fits the output schema" in result_of(work(Turn.objects.get()))["error"]
    assert len(model.requests) == 3


@pytest.mark.parametrize("mode", Agent.Mode.values)
def test_the_schema_outlasts_tools_and_an_approval(say, session, model, work, mode):
    Agent.objects.update(mode=mode)
    Policy.objects.update(effect="APPROVAL")
    step = {"id": "s1", "tool": "bank__pay", "arguments": {"amount": 5}}
    model.reply(
        thinking("Pay."),
        call("submit_plan", {"steps": [step]}) if mode == "plan" else call("bank__pay", step["arguments"]),
    )
    model.reply(thinking("Paid."), "I paid 5.")
    model.reply('{"total": 5}')
    turn = say(session, "Pay 5", output_schema=TOTAL)
    approvals.approve(Approval.objects.get(), user=session.user)
    assert result_of(work(turn))["output"] == {"total": 5}
    assert all(request.output_schema and "tool_choice" not in request.body for request in model.requests)


def test_rest_and_sockets_take_a_schema(converse, site, model):
    talk, large = converse(), {"total": 10**30 + 1}
    model.respond(lambda request: json.dumps(large))
    with talk.socket() as socket:
        socket.send(type="message", text="How much?", outputSchema=TOTAL, idempotencyKey="a")
        assert socket.until("result")["output"] == large
    other = {"message": "How much?", "outputSchema": MAP, "idempotencyKey": "a"}
    assert site.api.post(f"{talk.path}/turn", json=other).status_code == 409

    def chat(**body):
        return site.api.post("/api/chat", json={"agentId": talk.agent["id"], **body}).json()

    assert chat(message="How much?", outputSchema=TOTAL)["output"] == large
    assert "$.type" in chat(message="How much?", outputSchema={"type": "banana"})["outputSchema"][0]
    assert "No model" in chat(call={"tool": "math_add"}, outputSchema=TOTAL)["outputSchema"][0]
    assert site.api.get("/api/session", params={"agentId": talk.agent["id"]}).json()["total"] == 2
