"""Looks through a trail's results and files for the values of a held call, within a limit of rows, bytes and time."""

import re
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any, NamedTuple, TypeVar

from django.db.models import QuerySet
from django.utils import timezone

from apps.audit.endings import REACHED_THE_TOOL
from apps.audit.models import NEWEST_FIRST, CallRecord
from apps.audit.serializers import parsed
from apps.core.db.excerpts import stored_bytes
from apps.flow import marks, paths, values
from apps.flow.explanations import CUT
from apps.flow.paths import Leaf
from apps.flow.trail import Conversation
from apps.servers.models import Tool
from apps.servers.tool_flow import Flow

T = TypeVar("T")

MAX_CALLS = 500
MAX_BYTES = 4 << 20
# Of processor time.
MAX_SECONDS = 0.25

_COLUMNS = (
    "call_id",
    "status",
    "tool_id",
    "tool_name",
    "read_only",
    "finished_at",
    "created_at",
    "arguments",
    "result",
)


class Sighting(NamedTuple):
    record: CallRecord
    leaf: Leaf
    is_trusted: bool


class FileText(NamedTuple):
    name: str
    text: str
    # A model can have read no more in it than this.
    is_whole: bool


@dataclass(eq=False)
class Sought:
    """One value, matched more loosely than vouching does: this only explains."""

    value: str
    # Both have the newest call first.
    sightings: list[Sighting] = field(default_factory=list)
    sent_in: list[CallRecord] = field(default_factory=list)
    # The name of the newest attached file that has it.
    file: str | None = None

    def __post_init__(self) -> None:
        text = values.canonical(self.value.removesuffix(CUT)).lower().removeprefix("https://")
        # JSON leaves these as they are, so a payload without them need not be parsed.
        self._pieces = re.findall("[a-z0-9@._-]+", text)
        body = " ?".join(text) if text.isalnum() and values.is_address(text.upper()) else re.escape(text)
        self._pattern = re.compile(f"(?<![a-z0-9]){body}{'' if self.value.endswith(CUT) else '(?![a-z0-9])'}")

    def may_be_in(self, squeezed: str) -> bool:
        """Of a text in lower case and without spaces."""
        return all(piece in squeezed for piece in self._pieces)

    def is_in(self, lowered: str) -> bool:
        return self.may_be_in(lowered.replace(" ", "")) and self._pattern.search(lowered) is not None


class OutOfTime(Exception):
    pass


class Search:
    """Fills in what is `sought`, and says whether it has been through everything."""

    def __init__(self, sought: list[Sought]) -> None:
        self.sought, self.is_complete = sought, True
        self._deadline = time.thread_time() + MAX_SECONDS

    def through(self, held: CallRecord, conversation: Conversation | None) -> None:
        ids = list(self._fitting(self._seen_in(conversation) if conversation else self._seen_outside(held)))
        records = list(CallRecord.objects.filter(pk__in=ids).only(*_COLUMNS).order_by(*NEWEST_FIRST))
        tools = Tool.of_any_kind.labelled().filter(pk__in={record.tool_id or 0 for record in records})
        flows = {tool.pk: tool.flow_in_force for tool in tools}
        with suppress(OutOfTime):
            for record in records:
                self._read(record, flows.get(record.tool_id or 0, Flow()) if record.success else Flow())

    def through_files(self, files: Iterable[FileText]) -> None:
        with suppress(OutOfTime):
            for file in self._in_time(files):
                self.is_complete &= file.is_whole
                lowered = f"{file.name}\n{file.text}".lower()
                for each in self._in_time(self.sought):
                    if each.file is None and each.is_in(lowered):
                        each.file = file.name

    def _seen_in(self, conversation: Conversation) -> QuerySet[CallRecord]:
        self.is_complete = len(conversation.seen) <= MAX_CALLS
        return CallRecord.objects.filter(call_id__in=conversation.seen[-MAX_CALLS:])

    def _seen_outside(self, held: CallRecord) -> QuerySet[CallRecord]:
        """The index is by user, so the limit comes before the key: their other keys may be far busier."""
        recent = CallRecord.objects.filter(caller_id=held.caller_id, created_at__gt=timezone.now() - marks.OUTSIDE_SPAN)
        ids = list(recent.exclude(pk=held.pk).order_by(*NEWEST_FIRST).values_list("pk", flat=True)[: MAX_CALLS + 1])
        self.is_complete = len(ids) <= MAX_CALLS
        own = CallRecord.objects.filter(pk__in=ids[:MAX_CALLS], key_id=held.key_id, turn_id=None)
        return own.filter(status__in=REACHED_THE_TOOL)

    def _fitting(self, records: QuerySet[CallRecord]) -> Iterator[int]:
        room, sizes = MAX_BYTES, stored_bytes("arguments") + stored_bytes("result")
        for pk, size, is_dropped in records.order_by(*NEWEST_FIRST).values_list("pk", sizes, "payloads_dropped"):
            if is_dropped or size > room:
                self.is_complete = False
            else:
                room -= size
                yield pk

    def _read(self, record: CallRecord, flow: Flow) -> None:
        if sought := self._possibly_in(record.arguments):
            for each in {each for each, _leaf in self._matches(sought, paths.leaves(parsed(record.arguments)))}:
                each.sent_in.append(record)
        # A model can read a value off a picture.
        self.is_complete &= '"type":"image"' not in record.result
        if (sought := self._possibly_in(record.result)) and isinstance(result := parsed(record.result), dict):
            self._read_result(record, result, flow, sought)

    def _read_result(self, record: CallRecord, result: dict[str, Any], flow: Flow, sought: list[Sought]) -> None:
        # Structured content that has a wrapper comes a second time with it.
        contents = paths.contents(result)
        once = contents if result.get("structuredContent") is None else contents[:1]
        found = list(self._matches(sought, paths.leaves(once)))
        trusted = chain.from_iterable(paths.under(contents, path) for path in flow.trusted_fields if found)
        trusted_texts = {leaf.text for leaf in self._in_time(trusted)}
        # The model also reads resources, and the text beside structured content.
        missing = list(set(sought) - {each for each, _leaf in found})
        beside = (Leaf("", leaf.text) for leaf in paths.leaves(result.get("content")) if missing and not leaf.is_key)
        for each, leaf in chain(found, self._matches(missing, beside)):
            each.sightings.append(Sighting(record, leaf, leaf.text in trusted_texts))

    def _possibly_in(self, payload: str) -> list[Sought]:
        squeezed = payload.lower().replace(" ", "")
        return [each for each in self._in_time(self.sought) if each.may_be_in(squeezed)]

    def _matches(self, sought: list[Sought], leaves: Iterable[Leaf]) -> Iterator[tuple[Sought, Leaf]]:
        for leaf in self._in_time(leaves):
            if leaf.text.startswith(("{", "[")) and isinstance(inner := parsed(leaf.text), dict | list):
                # Whoever wrote the text chose these names, so they are left out of the path.
                texts = [each.text for each in self._in_time(paths.leaves(inner))]
                lowered = "\n".join([leaf.text, *texts]).lower()
            else:
                lowered = leaf.text.lower()
            yield from ((each, leaf) for each in self._in_time(sought) if each.is_in(lowered))

    def _in_time(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if time.thread_time() > self._deadline:
                self.is_complete = False
                raise OutOfTime
            yield item
