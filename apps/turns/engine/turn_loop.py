"""The turn loop. It reads its next step from stored messages, so start, resume and recovery are one path."""

from apps.core import jsontext
from apps.providers.vocabulary import Text, ToolCall, ToolResult
from apps.turns import tool_blocks
from apps.turns.engine.model_step import ask_model
from apps.turns.engine.plan_step import run_plan
from apps.turns.engine.script_step import play_script
from apps.turns.engine.tool_step import run_calls
from apps.turns.engine.turn_run import Run, TurnFailed
from apps.turns.journal import Journal
from apps.turns.models import Message, Turn
from apps.turns.reasons import Why
from apps.turns.turn_endings import finish


async def take_step(run: Run) -> None:
    own = run.own_messages
    if "script" in own[0].data:
        await play_script(run)
    elif waiting := tool_blocks.unanswered(own):
        if run.briefing and run.briefing.plans:
            await run_plan(run, waiting[0])
        else:
            await run_calls(run, waiting)
    elif "call" not in own[0].data:
        if sum(message.role == Message.Role.ASSISTANT for message in own) >= run.agent.max_steps:
            raise TurnFailed(Why.TURN_OUT_OF_STEPS(count=run.agent.max_steps))
        await ask_model(run)
    elif len(own) == 1:
        await run.append(lambda journal: _store_direct_call(journal, own[0]))
    else:
        await run.write(lambda journal: _finish_direct_call(journal, own[-1]))


def _store_direct_call(journal: Journal, request: Message) -> None:
    """Stored as if the model had made it, so that later turns see it in the history."""
    call = request.data["call"]
    part = ToolCall(f"call_{request.uid.hex}", call["tool"], jsontext.dumps(call["arguments"]))
    reply = journal.store(Message.Role.ASSISTANT, [part])
    journal.show(tool_blocks.Call(tool_blocks.part_id(reply.uid, 0), part).block("running"))


def _finish_direct_call(journal: Journal, answer: Message) -> None:
    (result,) = (part for part in answer.parts if isinstance(part, ToolResult))
    text = "\n".join(item.text for item in result.content if isinstance(item, Text))
    if result.is_error:
        finish(journal, Turn.Status.FAILED, error=text)
    else:
        finish(journal, Turn.Status.SUCCEEDED, answer=text)
