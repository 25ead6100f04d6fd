"""`/ws/session/{id}`: a session's events down, its owner's messages up."""

import asyncio
import logging
from contextlib import aclosing
from typing import Any
from uuid import UUID

from channels.auth import AuthMiddlewareStack
from channels.generic.websocket import AsyncWebsocketConsumer
from channels.routing import URLRouter
from django.http import HttpRequest, QueryDict
from django.urls import path, re_path
from django.utils import translation
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied, ValidationError

from apps.accounts.authentication import bearer_token, user_key
from apps.chat import serializers
from apps.chat.streams import Stream
from apps.chat.viewers import Dismissed, Viewer, still_signed_in
from apps.core import jsontext, loop
from apps.core.db.prepared import Param, Query
from apps.core.errors import as_sentence
from apps.core.net.asgi import headers_of, host_is_ours, origin_is_ours
from apps.core.observability import tracing
from apps.core.rest.error_replies import handle_exception
from apps.core.rest.serializers import valid
from apps.turns import actions
from apps.turns.models import Session

logger = logging.getLogger(__name__)

BAD_REQUEST = 4400
# Tells a client to reconnect.
INTERNAL_ERROR = 4500

_session = Query(lambda: Session.objects.select_related("user", "agent").filter(pk=Param("id")).order_by())


class SessionSocket(AsyncWebsocketConsumer):
    # Streams share one channel per process, so a socket needs none of its own.
    channel_layer_alias = None
    _forwarding: asyncio.Task[None] | None = None

    async def connect(self) -> None:
        self.headers = headers_of(self.scope)
        if not (host_is_ours(self.headers) and origin_is_ours(self.headers)):
            await self.close()
            return
        # Accepted first, because a browser cannot read why a handshake was refused.
        await self.accept()
        self.session_id: UUID = self.scope["url_route"]["kwargs"]["session_id"]
        try:
            query = valid(serializers.StreamQuery, QueryDict(self.scope["query_string"]))
            self.viewer = await loop.in_thread(self._admit)
        except Dismissed as dismissal:
            await self.close(dismissal.code, dismissal.reason)
        except ValidationError:
            await self.close(BAD_REQUEST, "`after` must be a whole number, and `html` 0 or 1.")
        else:
            self._forwarding = loop.spawn(self._forward(Stream(self.viewer, self.session_id, **query)))

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        try:
            await super().__call__(scope, receive, send)
        finally:
            if self._forwarding:
                self._forwarding.cancel()

    def _admit(self) -> Viewer:
        if (token := bearer_token(self.headers.get("authorization", ""))) is not None:
            try:
                key = user_key(token)
            except AuthenticationFailed as error:
                raise Dismissed(Dismissed.SIGNED_OUT, str(error.detail)) from None
            viewer = Viewer(key.user, key_id=key.pk)
        elif self.scope["user"].is_authenticated:
            viewer = Viewer(self.scope["user"], login_id=self.scope["session"].session_key)
        else:
            raise Dismissed(Dismissed.SIGNED_OUT)
        if not Session.objects.readable_by(viewer.user).filter(pk=self.session_id).exists():
            raise Dismissed(Dismissed.NO_SESSION)
        return viewer

    async def _forward(self, stream: Stream) -> None:
        try:
            async with aclosing(stream.events()) as events:
                async for event in events:
                    await self.send(jsontext.dumps(event))
        except Dismissed as dismissal:
            await self.close(dismissal.code)
        except Exception:
            logger.exception("A stream of session %s broke", self.session_id)
            await self.close(INTERNAL_ERROR)

    async def receive(self, text_data: str | None = None, bytes_data: bytes | None = None) -> None:
        if self._forwarding is None:
            return
        try:
            reply = await loop.in_thread(self._answer, text_data or bytes_data or "")
        except Dismissed as dismissal:
            await self.close(dismissal.code)
        else:
            if reply:
                await self.send(jsontext.dumps(reply))

    def _answer(self, raw: str | bytes) -> dict[str, Any] | None:
        try:
            frame = jsontext.loads(raw)
        except ValueError as error:
            return {"type": "error", "detail": f"The frame is not valid JSON: {error}"}
        frame = frame if isinstance(frame, dict) else {}
        echo = {"idempotencyKey": frame["idempotencyKey"]} if "idempotencyKey" in frame else {}
        try:
            with tracing.span("ws.message", self.headers.get("traceparent")), translation.override(self._language()):
                turn_id = self._obey(frame, echo)
        except Exception as error:
            response = handle_exception(error, {})
            if response is None:
                raise
            return {"type": "error", "detail": as_sentence(response.data), **echo}
        return {"type": "accepted", "turnId": str(turn_id), **echo} if turn_id else None

    def _obey(self, frame: dict[str, Any], echo: dict[str, Any]) -> UUID | None:
        if not still_signed_in({self.viewer}):
            raise Dismissed(Dismissed.SIGNED_OUT)
        session = next(iter(_session(id=self.session_id)), None)
        if session is None:
            raise Dismissed(Dismissed.NO_SESSION)
        if session.user_id != self.viewer.user.pk:
            raise PermissionDenied("This is another person's session.")
        match frame:
            case {"type": "cancel"}:
                actions.cancel_session(session)
                return None
            case {"type": "retry"}:
                turn_id = valid(serializers.RetrySerializer, {"turnId": frame.get("turnId")})["turn_id"]
                return actions.retry_turn(session, turn_id, key_id=self.viewer.key_id).pk
            case {"type": "message"}:
                body = {"message": frame.get("text"), "editOf": frame.get("editOf")}
            case {"type": "call"}:
                body = {"call": {name: frame[name] for name in ("tool", "arguments") if name in frame}}
            case _:
                raise ValidationError('Send an object whose type is "message", "call", "retry" or "cancel".')
        checked = valid(serializers.PromptSerializer, body | echo)
        return actions.accept_turn(
            session,
            checked["prompt"],
            idempotency_key=checked["idempotency_key"],
            key_id=self.viewer.key_id,
        ).pk

    def _language(self) -> str:
        request = HttpRequest()
        request.COOKIES = self.scope["cookies"]
        request.META["HTTP_ACCEPT_LANGUAGE"] = self.headers.get("accept-language", "")
        return translation.get_language_from_request(request)


class NoSuchSocket(AsyncWebsocketConsumer):
    channel_layer_alias = None

    async def connect(self) -> None:
        await self.close()


application = AuthMiddlewareStack(
    URLRouter([path("ws/session/<uuid:session_id>", SessionSocket.as_asgi()), re_path("", NoSuchSocket.as_asgi())])
)
