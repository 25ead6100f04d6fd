"""The third step: whether the arguments fit the tool's schema. Nobody is asked to approve a call that does not."""

from apps.audit.endings import Status
from apps.core import schemas
from apps.gateway.call import Call, Refusal
from apps.gateway.reasons import Why


def validate(call: Call, seconds: float) -> Refusal | None:
    try:
        problems = call.admitted.tool.schema.problems(call.arguments.value, seconds=seconds)
    except schemas.UnusableSchema as error:
        return Refusal(Status.INVALID, Why.SCHEMA_UNUSABLE(error=str(error)))
    return Refusal(Status.INVALID, Why.ARGUMENTS_DO_NOT_FIT(), "\n".join(problems)) if problems else None
