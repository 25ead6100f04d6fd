"""The requests that make up one call. The SDK's own driver would send some again, and not say that it had."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

from mcp import types

from apps.servers.client import mirroring
from apps.servers.client.connection import DECLINED, Connection
from apps.servers.client.http import HttpRefusal
from apps.servers.errors import OutcomeUnknown

MAX_ROUNDS = 10
ROUND_PAUSE_SECONDS = 0.25
PROGRESS_LENGTH = 2000

Progress = Callable[[float, float | None, str | None], Awaitable[None]]


class Exchange:
    def __init__(
        self, connection: Connection, name: str, arguments: dict[str, Any], meta: Any, on_progress: Progress | None
    ) -> None:
        self.connection, self.name, self.arguments, self.meta = connection, name, arguments, meta
        # The tool has been heard from, so no later refusal proves that it did nothing.
        self.began = False
        self._on_progress = on_progress
        self._unreported: tuple[float, float | None, str | None] | None = None
        self._reporting = False

    async def result(self) -> types.CallToolResult:
        """Since 2026-07-28 a tool that wants input ends its request, and asks to be called again with the answers."""
        answer = await self._first_round()
        for _ in range(MAX_ROUNDS):
            if isinstance(answer, types.CallToolResult):
                return answer
            self.began = True
            questions = answer.input_requests or {}
            if not all(isinstance(question, types.ElicitRequest) for question in questions.values()):
                break
            if not questions:
                await asyncio.sleep(ROUND_PAUSE_SECONDS)
            answer = await self._send(dict.fromkeys(questions, DECLINED) or None, answer.request_state)
        if isinstance(answer, types.CallToolResult):
            return answer
        raise OutcomeUnknown("The tool began, and then asked for input that Interlock cannot give.")

    async def _first_round(self) -> Any:
        try:
            return await self._send()
        except HttpRefusal as error:
            missed_header = (error.status, error.code) == (400, types.HEADER_MISMATCH)
            if self.began or not (missed_header and await mirroring.relearn(self.connection, self.name)):
                raise
        return await self._send()

    async def _send(self, answers: Any = None, state: str | None = None) -> Any:
        return await self.connection.client.session.call_tool(
            self.name,
            self.arguments,
            progress_callback=self._report if self._on_progress else None,
            input_responses=answers,
            request_state=state,
            meta=self.meta,
            allow_input_required=True,
        )

    async def _report(self, progress: float, total: float | None, message: str | None) -> None:
        """A caller who listens slowly gets the latest step, so that steps do not pile up."""
        assert self._on_progress
        self.began = True
        self._unreported = (progress, total, message and self.connection.redactor.data(message)[:PROGRESS_LENGTH])
        if self._reporting:
            return
        self._reporting = True
        try:
            while step := self._unreported:
                self._unreported = None
                await self._on_progress(*step)
        finally:
            self._reporting = False
