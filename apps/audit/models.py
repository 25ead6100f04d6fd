import uuid
from functools import cached_property, reduce
from operator import add

from auditlog.models import LogEntry
from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from apps.accounts.models import User
from apps.attachments.models import Attachment
from apps.audit import result_images
from apps.core.db.excerpts import fitting, stored_bytes
from apps.core.fields import EncryptedTextField
from apps.core.tool_names import SUBAGENTS

UNFINISHED = ("pending_approval", "started")
UNSETTLED = Q(status="unknown", settled_at=None)
REMARKS = Q(kind__in=("note", "settlement"))
NEWEST_FIRST = ("-created_at", "-id")
PAYLOADS = ("arguments", "result", "user_message", "objections", "questions")
# The `runner` of a `started` call that no process holds: its server waits for answers, or it has asked a sub-agent.
BETWEEN_ROUNDS = "between rounds"


def id_of_sign_in_refusal(call_id: uuid.UUID) -> uuid.UUID:
    """A turn's call keeps its own id for when its user has signed in."""
    return uuid.uuid5(call_id, "sign-in")


class CallRecordQuerySet(models.QuerySet["CallRecord"]):
    def visible_to(self, user: User) -> "CallRecordQuerySet":
        return self.all() if user.has_perm("audit.view_callrecord") else self.filter(caller_id=user.pk)

    def unsettled(self) -> "CallRecordQuerySet":
        return self.filter(UNSETTLED)

    def count_refused(self) -> int:
        """A call is cancelled when its approval expires. One that went on after a sign-in counts as it then ended."""
        status, statuses = CallRecord.Status, dict(self.values_list("call_id", "status"))
        final = statuses.keys() - map(id_of_sign_in_refusal, statuses)
        return sum(statuses[call_id] in (status.DENIED, status.REJECTED, status.CANCELLED) for call_id in final)

    def asks(self) -> "CallRecordQuerySet":
        return self.filter(server_code=SUBAGENTS)

    def below(self) -> "CallRecordQuerySet":
        """The calls of the sub-agents that these calls asked, and of theirs in turn."""
        asks: list[uuid.UUID] = []
        level: CallRecordQuerySet = self
        while found := list(level.asks().values_list("call_id", flat=True)):
            asks += found
            level = CallRecord.objects.filter(parent_call_id__in=found)
        return CallRecord.objects.filter(parent_call_id__in=asks)

    def first_ids(self, *, rows: int, size: int) -> list[int]:
        """Of as many records as have payloads of that size together, and of at least one."""
        payload_bytes = reduce(add, (stored_bytes(column) for column in PAYLOADS))
        images = Attachment.objects.of_records().filter(call_id=models.OuterRef("call_id")).values("call_id")
        total = models.Subquery(images.annotate(total=models.Sum("size")).values("total"))
        found = dict(
            self.values_list("pk", payload_bytes + Coalesce(total, 0, output_field=models.IntegerField()))[:rows]
        )
        return list(found)[: fitting(found.values(), size)]


class CallRecord(models.Model):
    """One call, of any kind. It copies names and holds no foreign keys, so it outlives all that it names."""

    class Kind(models.TextChoices):
        TOOL = "tool", _("Tool")
        RESOURCE = "resource", _("Resource")
        PROMPT = "prompt", _("Prompt")

    class Status(models.TextChoices):
        PENDING_APPROVAL = "pending_approval", _("Waiting for approval")
        STARTED = "started", _("Running")
        SUCCEEDED = "succeeded", _("Succeeded")
        FAILED = "failed", _("Failed")
        DENIED = "denied", _("Denied")
        REJECTED = "rejected", _("Rejected")
        INVALID = "invalid", _("Invalid")
        CANCELLED = "cancelled", _("Cancelled")
        UNKNOWN = "unknown", _("Outcome unknown")

    call_id = models.UUIDField(_("call id"), unique=True, default=uuid.uuid4)
    created_at = models.DateTimeField(_("time"), default=timezone.now)
    kind = models.CharField(_("kind"), max_length=10, choices=Kind, default=Kind.TOOL, db_default=Kind.TOOL)
    status = models.CharField(_("status"), max_length=20, choices=Status)

    caller_id = models.BigIntegerField(null=True)
    caller_name = models.TextField(_("caller"), blank=True)
    caller_groups = models.JSONField(_("caller's groups"), default=list)
    key_id = models.BigIntegerField(null=True)
    agent_id = models.BigIntegerField(null=True)
    agent_code = models.TextField(_("agent"), blank=True)
    session_id = models.UUIDField(_("session"), null=True)
    turn_id = models.UUIDField(_("turn"), null=True)
    # Of a sub-agent's call: the call that asked the sub-agent.
    parent_call_id = models.UUIDField(_("asked by call"), null=True, db_default=None)
    trace_id = models.CharField(_("trace id"), max_length=32, blank=True)
    # Of a call from outside. The name is the client's own word, and proves nothing.
    client = models.TextField(_("client"), blank=True, default="", db_default="")
    client_address = models.TextField(_("client's address"), blank=True, default="", db_default="")

    server_id = models.BigIntegerField(null=True)
    server_code = models.TextField(_("server"), blank=True)
    tool_id = models.BigIntegerField(null=True)
    tool_name = models.TextField(_("tool"))
    tool_hash = models.CharField(_("definition hash"), max_length=64, blank=True)
    read_only = models.BooleanField(_("read-only"), default=False)

    # Empty when the call was refused before any rule was read.
    effect = models.CharField(_("decision"), max_length=10, blank=True)
    policy_id = models.BigIntegerField(null=True)
    policy_text = models.TextField(_("rule"), blank=True)
    approval_id = models.BigIntegerField(null=True)
    approver_id = models.BigIntegerField(null=True)
    approver_name = models.TextField(_("approver"), blank=True)
    # Why the call did not succeed. Operators see it, so it never quotes arguments or results.
    reason = models.TextField(_("reason"), blank=True)
    reason_parts = models.JSONField(default=list, db_default=[], blank=True)

    # Payloads, as exact JSON text. Arguments that were not JSON are kept as they came.
    arguments = models.TextField(_("arguments"), blank=True)
    result = models.TextField(_("result"), blank=True)
    # Also a payload, as plain text: what the person said in the turn that made a call with effects.
    user_message = models.TextField(_("the message that led to it"), blank=True, default="", db_default="")
    # Also a payload, as JSON text: what flow had against a call that was held. See `flow.explanations`.
    objections = models.TextField(blank=True, default="", db_default="")
    # Also a payload, as JSON text: what the server asked the caller, and their answers. See `questions.models`.
    questions = models.TextField(blank=True, default="", db_default="")
    # Equal for calls of one tool with equal arguments, whatever the key order.
    fingerprint = models.CharField(max_length=64, blank=True)

    # The process that is running a `started` call.
    runner = models.CharField(max_length=40, blank=True, default="", db_default="")
    deadline = models.DateTimeField(null=True)
    finished_at = models.DateTimeField(_("finished"), null=True)
    duration_ms = models.PositiveIntegerField(_("duration in ms"), null=True)
    # Set when a person has said what became of an `unknown` call.
    settled_at = models.DateTimeField(_("settled"), null=True)

    # Its place in the hash chain, once sealed.
    sequence = models.BigIntegerField(null=True)
    payloads_dropped = models.BooleanField(default=False, db_default=False)

    objects = CallRecordQuerySet.as_manager()

    class Meta:
        verbose_name = _("call")
        verbose_name_plural = _("call log")
        indexes = [
            # Each list filter reads its page straight from an index, in the list's own order.
            models.Index(fields=["created_at", "id"], name="call_by_time"),
            models.Index(fields=["status", "created_at", "id"], name="call_by_status"),
            models.Index(fields=["agent_id", "created_at", "id"], name="call_by_agent"),
            models.Index(fields=["caller_id", "created_at", "id"], name="call_by_caller"),
            models.Index(fields=["tool_name", "created_at", "id"], name="call_by_tool"),
            models.Index(fields=["kind", "created_at", "id"], name="call_by_kind", condition=~Q(kind="tool")),
            models.Index(fields=["trace_id"], name="call_by_trace"),
            models.Index(fields=["session_id"], name="call_by_session", condition=Q(session_id__isnull=False)),
            models.Index(fields=["turn_id"], name="call_by_turn", condition=Q(turn_id__isnull=False)),
            models.Index(fields=["parent_call_id"], name="call_by_parent", condition=Q(parent_call_id__isnull=False)),
            models.Index(fields=["fingerprint"], name="call_in_doubt", condition=Q(status="started") | UNSETTLED),
            models.Index(fields=["id"], name="call_unsealed", condition=Q(sequence=None) & ~Q(status__in=UNFINISHED)),
            models.Index(fields=["caller_id", "sequence"], name="call_in_feed", condition=Q(sequence__isnull=False)),
        ]

    def __str__(self) -> str:
        return f"{self.tool_name} #{self.pk}"

    @property
    def success(self) -> bool:
        return self.status == self.Status.SUCCEEDED

    @property
    def is_unsettled(self) -> bool:
        return self.status == self.Status.UNKNOWN and self.settled_at is None

    @cached_property
    def whole_result(self) -> str:
        return self.result and result_images.whole(self.pk, self.result)

    def images(self) -> "models.QuerySet[Attachment]":
        return Attachment.objects.of_records().filter(call_id=self.call_id).order_by("created_at")

    @property
    def asks_agent(self) -> bool:
        return self.server_code == SUBAGENTS

    @property
    def parent(self) -> "CallRecord | None":
        """Without its payloads."""
        if self.parent_call_id is None:
            return None
        return CallRecord.objects.defer(*PAYLOADS).filter(call_id=self.parent_call_id).first()

    @property
    def conversation_id(self) -> uuid.UUID | None:
        """The outermost session, where sub-agents were asked on the way to this call."""
        return ((parent := self.parent) and parent.conversation_id) or self.session_id

    def payloads_for(self, user: User) -> "Payloads":
        if not (user.sees_all_payloads or user.pk == self.caller_id):
            return Payloads.HIDDEN
        return Payloads.DROPPED if self.payloads_dropped else Payloads.SHOWN

    def notes(self) -> "models.QuerySet[Entry]":
        return Entry.objects.filter(record_id=self.pk).exclude(kind=Entry.Kind.CALL).order_by("sequence")


class Payloads(models.TextChoices):
    SHOWN = "shown"
    HIDDEN = "hidden"
    DROPPED = "dropped"


class Receipt(models.Model):
    """A name by which an outside caller finds a call again. See `gateway.receipts`."""

    name = models.TextField(primary_key=True)
    call_id = models.UUIDField()
    # When a request took it upon itself to answer. Empty once that request has gone.
    taken_at = models.DateTimeField(null=True)

    def __str__(self) -> str:
        return self.name


class ChainKey(models.Model):
    """The chain's one key. It is not derived from the secret key, so it survives that key's rotation."""

    key = EncryptedTextField()

    def __str__(self) -> str:
        return "chain key"


class Entry(models.Model):
    """One link of the hash chain: the seal of a finished call or of a change, or something said later."""

    class Kind(models.TextChoices):
        CALL = "call"
        NOTE = "note"
        SETTLEMENT = "settlement"
        RETENTION = "retention"
        CHANGE = "change"

    class Outcome(models.TextChoices):
        TOOK_EFFECT = "took_effect", _("It took effect")
        NO_EFFECT = "no_effect", _("It had no effect")

    sequence = models.BigIntegerField(primary_key=True)
    kind = models.CharField(max_length=10, choices=Kind)
    created_at = models.DateTimeField(default=timezone.now)
    record_id = models.BigIntegerField(null=True)
    # No version of the seal names it, because the change's digest covers its id.
    change_id = models.BigIntegerField(null=True)
    author_id = models.BigIntegerField(null=True)
    author_name = models.TextField(blank=True)
    outcome = models.CharField(max_length=12, choices=Outcome, blank=True)
    # A person's words; for retention, the time before which payloads are dropped.
    text = models.TextField(blank=True)
    # The payloads have a digest of their own, so that they can go while the rest still verifies.
    record_digest = models.CharField(max_length=64, blank=True)
    payload_digest = models.CharField(max_length=64, blank=True)
    # Once the payloads are dropped: the hash that their line had in an export of evidence.
    dropped_hash = models.CharField(max_length=64, blank=True, default="", db_default="")
    # Which of `formats.FORMATS` it was sealed in.
    version = models.SmallIntegerField()
    hash = models.CharField(max_length=64)

    class Meta:
        indexes = [
            models.Index(fields=["record_id"], name="entry_notes", condition=~Q(kind="call")),
            models.Index(fields=["sequence"], name="entry_remarks", condition=REMARKS),
            models.Index(fields=["change_id"], name="entry_of_change", condition=Q(change_id__isnull=False)),
        ]

    def __str__(self) -> str:
        return f"{self.sequence}:{self.hash}"


class Segment(models.Model):
    """A piece of the search index, over the entries from `start` and before `stop`. See `search.indexing`."""

    start = models.BigIntegerField(primary_key=True)
    stop = models.BigIntegerField()
    # How often it has been merged.
    level = models.SmallIntegerField()
    # Both are blank from when retention drops a payload until the segment is made again.
    block_starts = models.BinaryField()
    signatures = models.BinaryField()

    def __str__(self) -> str:
        return f"entries {self.start} to {self.stop - 1}"


class Tally(models.Model):
    """How many sealed records have `value` in the column `dimension`, so that no list has to count them."""

    dimension = models.CharField(max_length=20)
    value = models.TextField()
    calls = models.BigIntegerField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["dimension", "value"], name="tallied_once")]

    def __str__(self) -> str:
        return f"{self.dimension}={self.value}"


class ToolTally(models.Model):
    """A tool's statistics over sealed records."""

    tool_id = models.BigIntegerField(primary_key=True)
    calls = models.BigIntegerField()
    failures = models.BigIntegerField()
    timed_calls = models.BigIntegerField()
    total_ms = models.BigIntegerField()
    last_call_at = models.DateTimeField()

    def __str__(self) -> str:
        return f"tool {self.tool_id}"


class Change(LogEntry):
    """One change to the configuration, a pause or a grant."""

    ACTIONS = {LogEntry.Action.CREATE: "created", LogEntry.Action.UPDATE: "changed", LogEntry.Action.DELETE: "deleted"}

    class Meta:
        proxy = True
        verbose_name = _("change")
        verbose_name_plural = _("configuration history")

    def __str__(self) -> str:
        return self.object_repr

    @property
    def actor_name(self) -> str:
        return (self.additional_data or {}).get("actor", "")


class UnsealedChange(models.Model):
    """A trigger notes each new change here, so that the sealer need not search the history, nor a change wait."""

    change_id = models.BigIntegerField(primary_key=True)

    def __str__(self) -> str:
        return f"change {self.change_id}"
