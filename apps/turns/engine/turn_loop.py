"""The turn loop. It reads its next step from stored messages, so start, resume and recovery are one path."""

from apps.turns import tool_blocks
from apps.turns.engine import typed_steps
from apps.turns.engine.model_step import ask_model
from apps.turns.engine.plan_step import run_plan
from apps.turns.engine.script_step import play_script
from apps.turns.engine.tool_step import run_calls
from apps.turns.engine.turn_run import Run, TurnFailed
from apps.turns.reasons import Why


async def take_step(run: Run) -> None:
    own = run.own_messages
    if "script" in own[0].data:
        await play_script(run)
    elif waiting := tool_blocks.unanswered(own):
        if run.briefing and run.briefing.plans:
            await run_plan(run, waiting[0])
        else:
            await run_calls(run, waiting)
    elif typed_steps.is_due(run, own[0]):
        await typed_steps.take_typed_step(run, own)
    elif run.steps_taken >= run.agent.max_steps:
        raise TurnFailed(Why.TURN_OUT_OF_STEPS(count=run.agent.max_steps))
    else:
        await ask_model(run)
