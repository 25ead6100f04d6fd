"""Sends each connection to Django, or past its middleware to a handler of its own."""

import re

from django.urls import get_resolver

from apps.chat import sockets
from apps.core import garbage, loop
from apps.core.net.asgi import Application, Receive, Scope, Send
from apps.core.rest.replies import NO_ANSWER, Reply
from apps.gateway import database
from apps.mcp_endpoint import asgi as mcp
from apps.mcp_endpoint.oauth import addresses, cross_origin, visits
from apps.openai_api.errors import Refusal

# Its view only reads, and says when it hands the call to the gateway.
TOOL_CALL = re.compile(r"/api/agent/[^/]+/call")


def route(django: Application) -> Application:
    # Importing the views now keeps that cost out of the first request.
    get_resolver().check()
    django = garbage.collecting(django)
    agents_endpoint = cross_origin.for_listed_origins(mcp.application)

    async def application(scope: Scope, receive: Receive, send: Send) -> None:
        loop.adopt()
        if scope["type"] == "websocket":
            await sockets.application(scope, receive, send)
        elif scope["path"] in mcp.PATHS:
            await mcp.application(scope, receive, send)
        elif addresses.code_in_path(scope["path"]) and not visits.is_visit(scope):
            await agents_endpoint(scope, receive, send)
        elif scope["path"].startswith("/api/"):
            only_reads = scope["method"] in ("GET", "HEAD") or bool(TOOL_CALL.fullmatch(scope["path"]))
            await Reply(receive, send, only_reads=only_reads).serve(django, scope, database.until_silent)
        elif scope["path"].startswith("/v1/"):
            reply = Reply(receive, send, only_reads=scope["method"] == "GET", no_answer=Refusal(503, NO_ANSWER).body)
            await reply.serve(django, scope, database.until_silent)
        else:
            await django(scope, receive, send)

    return application
