"""One request's way through the gateway: what lasts while its call is judged again and again."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any
from uuid import UUID, uuid4

from apps.gateway.context import CallContext
from apps.gateway.operation import Operation
from apps.servers.elicitation import NOBODY, Asking
from apps.servers.models.tool import PROMPT_PREFIX, Tool

if TYPE_CHECKING:
    from apps.core.counters import Counter
    from apps.gateway.receipts import Claim
    from apps.gateway.stored import Stored


class Stale(Exception):
    """Something that the call was judged by has changed. Nothing was written."""


class Overtaken(Exception):
    """The passage's call has a record that someone else wrote or changed. Read it again."""


class Passage:
    """With a `claim`, the call stands for an identical one whose answer its caller has not had yet.

    Unless it `runs`, it stops where the tool would be started.
    """

    def __init__(
        self,
        context: CallContext,
        operation: Operation,
        call_id: UUID | None = None,
        claim: "Claim | None" = None,
        *,
        runs: bool = True,
    ) -> None:
        self.context, self.operation, self.claim, self.runs = context, operation, claim, runs
        self.call_id, self.is_named = call_id or uuid4(), call_id is not None
        self.traceparent = context.traceparent
        # The record that the call has already.
        self.earlier: Stored | None = None
        self.counted_in: tuple[Counter, ...] = ()
        # An identical call may have had its effect.
        self.in_doubt = False
        # From just before a call with effects is recorded as started, until it has ended or proved not to start.
        self.runs_effects = False
        # Answers to its server's questions that a model may have given, where flow cares.
        self.unattested: Sequence[dict[str, Any]] = ()
        modes = context.question_modes
        self.asking = Asking(modes, (context.user_id, context.key_id)) if modes else NOBODY

    @property
    def meant_kind(self) -> str:
        """What the caller took the target for, where there is no such row to tell. A model can only mean a tool."""
        operation, conversation = self.operation, self.context.conversation
        is_prompt = operation.target.startswith(PROMPT_PREFIX) and (conversation is None or conversation.is_typed)
        return operation.kind or (Tool.Kind.PROMPT if is_prompt else Tool.Kind.TOOL)

    def again(self, call_id: UUID) -> "Passage":
        """After a wait, for the record that the request has waited for."""
        return Passage(self.context, self.operation, call_id, self.claim)

    def follow(self, call_id: UUID) -> Overtaken:
        """To be raised: the request goes on as that call."""
        self.call_id = call_id
        return Overtaken()
