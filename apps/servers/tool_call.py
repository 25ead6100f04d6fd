"""Calls one tool of an MCP server, and says truthfully whether it may have run."""

import asyncio
import json
import time
from collections.abc import Awaitable, Callable
from typing import Any

from mcp.client.oauth import AuthorizationRequiredError, OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError
from mcp.types import PARSE_ERROR, CallToolResult
from pydantic_core import PydanticSerializationError, to_json

from apps.core import bulk, loop
from apps.core.jsontext import storable
from apps.servers import lookout
from apps.servers.client import mirroring, pool, refusals
from apps.servers.client.body import LinkLost
from apps.servers.client.connection import Connection
from apps.servers.client.diagnosis import QUOTE_LENGTH, diagnose, exit_message
from apps.servers.client.exchange import Exchange, Progress
from apps.servers.client.http import HttpRefusal, Unreachable, calling_user
from apps.servers.discovery import follow_announced_change
from apps.servers.errors import CallError, CallRejected, NotSent, OutcomeUnknown, SignInRequired
from apps.servers.findings import keep_stderr
from apps.servers.oauth import signin, state
from apps.servers.target import ServerTarget

HOPS_KEY = "interlock/hops"


class _SessionLost(NotSent):
    """The server no longer knew the session, so it turned the call away."""


async def call(
    target: ServerTarget,
    name: str,
    arguments: str,
    *,
    user_id: int | None,
    scope: str,
    traceparent: str | None = None,
    on_progress: Progress | None = None,
    on_sending: Callable[[], Awaitable[None]] | None = None,
    hops: int = 0,
) -> dict[str, Any]:
    """The result in wire form, or a CallError. The target's timeout covers connecting as well."""
    try:
        to_json(values := json.loads(arguments))
    except PydanticSerializationError:
        raise NotSent("The arguments hold half of a surrogate pair, which cannot be sent as UTF-8.") from None
    meta: Any = {HOPS_KEY: hops, "traceparent": traceparent} if traceparent else {HOPS_KEY: hops}
    deadline = asyncio.get_running_loop().time() + target.timeout_seconds

    async def attempt() -> dict[str, Any]:
        connection = pool.acquire(target, user_id, scope, follow_announced_change)
        try:
            if not connection.is_open:
                await _wait_until_open(connection, deadline)
            await mirroring.learn(connection)
            if on_sending:
                await on_sending()
            exchange = Exchange(connection, name, values, meta, on_progress)
            before = calling_user.set(user_id)
            try:
                async with asyncio.timeout_at(deadline):
                    result = await exchange.result()
            except Exception as error:
                raise await _explain(error, exchange) from None
            finally:
                calling_user.reset(before)
            return await _handed_on(result, connection)
        finally:
            connection.last_used = time.monotonic()
            connection.release()

    if target.per_user and user_id is not None:
        try:
            async with asyncio.timeout_at(deadline):
                await lookout.require_known(target, user_id, name)
        except TimeoutError:
            raise NotSent(f"The server did not answer within {target.timeout_seconds} seconds.") from None
    try:
        return await attempt()
    except _SessionLost:
        return await attempt()


async def sign_in_url(target: ServerTarget, user_id: int) -> str | None:
    """The Connect link, if this user must follow it first. Otherwise this brings the server's tools up to date."""
    try:
        if target.per_user:
            await lookout.prepare(target, user_id)
    except SignInRequired as needed:
        return needed.url
    return None


async def _wait_until_open(connection: Connection, deadline: float) -> None:
    error: BaseException | None
    try:
        async with asyncio.timeout_at(deadline):
            if await connection.opened():
                return
        error = connection.error
    except TimeoutError as timeout:
        error = timeout
    raise await _never_ran(error, connection)


async def _handed_on(result: CallToolResult, connection: Connection) -> dict[str, Any]:
    if bulk.is_large([result.structured_content, result.meta, *map(vars, result.content)]):
        await bulk.pace()
    wire = _wire_form(result)
    if bulk.is_large(wire):
        await bulk.pace()
    return connection.redactor.result(wire)


def _wire_form(result: CallToolResult) -> dict[str, Any]:
    wire = result.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"result_type"})
    # These keys describe the hop to the server, not the result.
    if meta := {key: value for key, value in wire.pop("_meta", {}).items() if not key.startswith("io.modelcontext")}:
        wire["_meta"] = meta
    return wire


async def _never_ran(error: BaseException | None, connection: Connection) -> CallError:
    if await signin.note_demand(error, connection.target.id, connection.user_id):
        return SignInRequired(state.connect_url(connection.target.id))
    return NotSent(diagnose(error, connection).message)


async def _explain(error: Exception, exchange: Exchange) -> CallError:
    connection = exchange.connection
    if isinstance(error, SessionNotFoundError) or (isinstance(error, HttpRefusal) and error.doubts_session):
        connection.retire()
    return (not exchange.began and await _proof(error, exchange)) or await _doubt(error, connection)


async def _proof(error: Exception, exchange: Exchange) -> CallError | None:
    """Why the tool cannot have run, if the error shows that."""
    connection = exchange.connection
    match error:
        case SessionNotFoundError() | HttpRefusal(session_lost=True):
            return _SessionLost("The server keeps forgetting its session.")
        case Unreachable() | AuthorizationRequiredError():
            return await _never_ran(error, connection)
        case OAuthError():
            return NotSent("OAuth failed.", diagnose(error, connection).message)
        case HttpRefusal() if refusals.turned_away(error):
            # Perhaps another program now listens there. A new handshake will tell.
            if error.reply is None and error.status not in refusals.NO_ENTRY:
                connection.retire()
            return NotSent(f"The server answered HTTP {error.status}.", diagnose(error, connection).message)
        case MCPError() if refusals.refused(error, exchange.name):
            return CallRejected(_words(error, connection))
    return None


async def _doubt(error: Exception, connection: Connection) -> OutcomeUnknown:
    match error:
        case OutcomeUnknown():
            return error
        case TimeoutError():
            connection.doubt()
            return OutcomeUnknown(f"The server did not answer within {connection.target.timeout_seconds} seconds.")
        case ConnectionClosedError() if connection.child:
            await connection.child.last_words()
            # Its stderr may speak of other people's calls, so that goes to the operators' page alone.
            await loop.in_thread(keep_stderr, connection.target.id, connection.child.stderr)
            return OutcomeUnknown(exit_message(connection.child))
        case LinkLost():
            return OutcomeUnknown(f"The call was sent, but {error}.")
        case ConnectionClosedError() | Unreachable():
            return OutcomeUnknown("The call was sent, but the connection was lost.")
        case OAuthError():
            await signin.note_demand(error, connection.target.id, connection.user_id)
            return OutcomeUnknown("The tool began, and then the server refused the credentials.")
        case HttpRefusal():
            return OutcomeUnknown(f"The server answered HTTP {error.status}.", _words(error, connection))
        case MCPError(code=code) if code != PARSE_ERROR:
            # Cut, because a code is any number that the server likes.
            return OutcomeUnknown(f"The call ended with JSON-RPC error {code!s:.6}.", _words(error, connection))
        case _:
            return OutcomeUnknown("The call was sent, but the answer is not a valid tool result.")


def _words(error: MCPError, connection: Connection) -> str:
    return storable(connection.redactor.failure(error.message))[:QUOTE_LENGTH]
