"""Takes stored calls through the gateway, which knows each by its id and never runs one twice."""

import asyncio
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from apps.core.tasks import worker_stopping
from apps.gateway import effort
from apps.gateway.context import SUBAGENT, CallContext, Outcome
from apps.gateway.pipeline import call_tool, prepare_call
from apps.turns import conversations, tool_blocks, tries, turn_waits, usage
from apps.turns.engine.turn_run import Run
from apps.turns.journal import Journal
from apps.turns.result_text import ModelCopy, readable
from apps.turns.tool_blocks import Call

MAX_CALLS_AT_ONCE = 16

# Told a call's new status, in the transaction that announces it.
Observer = Callable[[Journal, str], None]


async def run_calls(run: Run, batch: list[Call], observe: Observer = lambda journal, status: None) -> None:
    """Store the calls' results, or pause the turn. None runs while one of them must wait."""
    held: dict[Call, Outcome] = {}
    conversation = conversations.before_last_calls(run.messages, is_typed="call" in run.own_messages[0].data)
    if brief := run.brief_from_above:
        conversation = brief.joined_with(conversation)

    async def context_now() -> CallContext:
        already_ran = await tries.already_ran(run.turn, brief.above.turn_id if brief else None)
        return replace(run.context, conversation=conversation, already_ran=already_ran)

    context = await context_now()
    if len(batch) > 1:
        for call in batch:
            outcome = await prepare_call(context, call.part.name, call.part.arguments, call_id=call.id)
            if outcome and outcome.waits_for:
                held[call] = outcome
    for start in range(0, len(batch), MAX_CALLS_AT_ONCE):
        # A sub-agent at work takes up no place here, so the next wave need not wait for it.
        if any(outcome.waits_for != SUBAGENT for outcome in held.values()) or (start and worker_stopping.is_set()):
            break
        wave = batch[start : start + MAX_CALLS_AT_ONCE]
        held |= await _call_all(run, await context_now() if start else context, wave, observe)
    if not held:
        return

    def pause(journal: Journal) -> None:
        for outcome in held.values():
            observe(journal, outcome.status)
        turn_waits.pause(journal, held, run.session.user_id)

    await run.write(pause)


async def _call_all(run: Run, context: CallContext, batch: list[Call], observe: Observer) -> dict[Call, Outcome]:
    held: dict[Call, Outcome] = {}

    def show_running(journal: Journal) -> None:
        observe(journal, "running")
        for call in batch:
            journal.show(call.block("running", approvalId=run.open_block(call).get("approvalId")))

    def store(call: Call, outcome: Outcome, copy: ModelCopy, journal: Journal) -> None:
        if outcome.asked_agent:
            usage.count_subagents(journal, [str(call.id)])
        tool_blocks.store_result(journal, call, outcome, copy)
        observe(journal, outcome.status)

    async def call_one(call: Call) -> None:
        outcome = await call_tool(context, call.part.name, call.part.arguments, call_id=call.id)
        if outcome.waits_for:
            held[call] = outcome
        else:
            copy = await effort.in_proportion(outcome.result, readable, outcome.result, run.result_limit)
            await (run.write if copy.images or outcome.asked_agent else run.append)(partial(store, call, outcome, copy))

    if any(run.open_block(call).get("status") != "running" for call in batch):
        await run.append(show_running)
    run.calling_tools = True
    try:
        # One call's trouble must not cut short the others, which may be half-way through an effect.
        endings = await asyncio.gather(*map(call_one, batch), return_exceptions=True)
    finally:
        run.calling_tools = False
    for ending in endings:
        if isinstance(ending, BaseException):
            raise ending
    return held
