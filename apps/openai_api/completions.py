"""Follows a turn, and writes it as one chat completion or as the chunks of one."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from typing import Any

from django.http import HttpResponse
from django.utils import translation

from apps.chat import one_shot, sse
from apps.chat.viewers import Viewer
from apps.core import jsontext, loop
from apps.openai_api import actions, digests, endings
from apps.openai_api.endings import Ending
from apps.openai_api.errors import Refusal
from apps.openai_api.fields import Asked
from apps.turns.models import Turn


class Completion:
    def __init__(self, asked: Asked, turn: Turn, viewer: Viewer) -> None:
        self._asked, self._turn, self._viewer = asked, turn, viewer
        self._is_structured = asked.output_schema is not None
        self._language = translation.get_language()
        # What has been streamed of each block of text.
        self._sent: dict[str, str] = {}

    async def fill(self, response: HttpResponse) -> None:
        try:
            with endings.refusing_if_lost():
                ending = await self._end(await one_shot.outcome(self._turn, self._viewer))
        except Refusal as refusal:
            response.status_code, body = refusal.status, refusal.body
            for name, value in refusal.headers.items():
                response[name] = value
        else:
            message = {"role": "assistant", "content": ending.content, "refusal": ending.refusal}
            body = self._envelope("chat.completion", [_choice(ending.finish_reason, message=message)], ending.usage)
        response.content = jsontext.dumps(body)

    async def frames(self) -> AsyncIterator[str]:
        yield self._chunk({"role": "assistant", "content": ""})
        try:
            with endings.refusing_if_lost():
                async with aclosing(self._frames()) as frames:
                    async for frame in frames:
                        yield frame
        except Refusal as refusal:
            yield sse.frame(refusal.body)
        yield "data: [DONE]\n\n"

    async def _frames(self) -> AsyncGenerator[str, None]:
        async with aclosing(one_shot.events_to_outcome(self._turn, self._viewer, sse.KEEP_ALIVE_SECONDS)) as events:
            async for event in events:
                if event is None:
                    yield sse.KEEP_ALIVE
                    continue
                outcome = event
                # A structured answer may yet be corrected, and a stream can take nothing back.
                if not self._is_structured and (text := self._news(event)):
                    yield self._chunk({"content": text})
        ending = await self._end(outcome)
        if self._is_structured and ending.content:
            yield self._chunk({"content": ending.content})
        yield self._chunk({"refusal": ending.refusal} if ending.refusal else {}, ending.finish_reason)
        if self._asked.includes_usage:
            yield sse.frame(self._envelope("chat.completion.chunk", [], ending.usage))

    def _news(self, event: dict[str, Any]) -> str:
        match event:
            case {"type": "block.start", "block": {"kind": "text", "id": block_id}}:
                self._sent[block_id] = ""
            case {"type": "block.delta", "blockId": block_id} if block_id in self._sent:
                return self._add(block_id, event["text"])
            case {"type": "block.end", "block": {"kind": "text", "id": block_id} as block}:
                if not block.get("discarded"):
                    return self._add(block_id, block["text"][len(self._sent[block_id]) :])
                if self._sent[block_id]:
                    with translation.override(self._language):
                        raise endings.broke_off()
        return ""

    def _add(self, block_id: str, text: str) -> str:
        is_new_paragraph = text and not self._sent[block_id] and any(self._sent.values())
        self._sent[block_id] += text
        return f"\n\n{text}" if is_new_paragraph else text

    async def _end(self, outcome: dict[str, Any]) -> Ending:
        """Noted before the client has it, so that its next request already finds the session."""
        if outcome["status"] == Turn.Status.WAITING:
            with translation.override(self._language):
                raise endings.of_pause(outcome)
        answer = ""
        try:
            ending = endings.of_result(outcome, is_structured=self._is_structured)
            text = "\n\n".join(filter(None, self._sent.values())) or ending.content
            answer = digests.of_answer(self._viewer.user.pk, self._asked.messages[-1], text)
            return ending
        finally:
            await loop.in_thread(actions.note_delivery, self._turn, answer)

    def _chunk(self, delta: dict[str, Any], finish_reason: str | None = None) -> str:
        return sse.frame(self._envelope("chat.completion.chunk", [_choice(finish_reason, delta=delta)], None))

    def _envelope(self, kind: str, choices: list[dict[str, Any]], usage: dict[str, Any] | None) -> dict[str, Any]:
        return {
            "id": f"chatcmpl-{self._turn.pk.hex}",
            "object": kind,
            "created": int(self._turn.created_at.timestamp()),
            "model": self._asked.agent_code,
            "choices": choices,
            "usage": usage,
        }


def _choice(finish_reason: str | None, **said: dict[str, Any]) -> dict[str, Any]:
    return {"index": 0, **said, "logprobs": None, "finish_reason": finish_reason}
