"""Turns what went wrong with a server into a code, and a sentence that says what to do."""

import ssl
from dataclasses import dataclass
from pathlib import PurePath

import httpx2
from django.utils.translation import gettext as _
from mcp.client.oauth import AuthorizationRequiredError, OAuthError, OAuthUnavailableError
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from apps.core.jsontext import storable
from apps.core.net.outbound import AddressRefused
from apps.servers.client.body import LinkLost
from apps.servers.client.connection import Connection
from apps.servers.client.http import HttpRefusal, Unreachable
from apps.servers.client.limits import MAX_MESSAGE_BYTES, MAX_MESSAGE_VALUES
from apps.servers.client.listing import MAX_TOOLS, ListTooLong
from apps.servers.client.stdio import Child
from apps.servers.models.choices import Auth
from apps.servers.target import ServerTarget

QUOTE_LENGTH = 600


@dataclass(frozen=True)
class Fault:
    # The check that it fails, if it came up while connecting.
    check: str
    code: str
    message: str


def diagnose(error: BaseException | None, connection: Connection) -> Fault:
    target, child = connection.target, connection.child
    if child and child.ended_by_itself:
        return Fault("handshake", "process_exited", _exit_advice(child))
    match error:
        case TimeoutError() | LinkLost(__cause__=httpx2.TimeoutException()):
            return _silence(connection)
        case OSError() if child and not connection.reached:
            return Fault("network", "command_not_found", _start_message(target.shown_command, error))
        case Unreachable():
            return _unreachable(target, error.__cause__)
        case AuthorizationRequiredError() | HttpRefusal(status=401) if target.per_user:
            message = _("The server lists its tools only after a sign-in. Connect your own account, then test again.")
            return Fault("auth", "auth_failed", message)
        case OAuthError():
            return Fault("auth", "auth_failed", _oauth_message(error, connection))
        case HttpRefusal():
            return _refusal(error, connection)
        case LinkLost() | ConnectionClosedError():
            message = _("The server closed the connection without an answer. Check its log, and http against https.")
            return Fault("handshake" if connection.reached else "network", "unreachable", message)
        case ListTooLong():
            message = _("The server's list does not end, or has more than %(count)d tools or %(size)d MiB.")
            message %= {"count": MAX_TOOLS, "size": MAX_MESSAGE_BYTES >> 20}
        case MCPError():
            message = _("The server answered with an error: %(error)s") % {"error": quote(error.message, connection)}
        case httpx2.HTTPStatusError(response=response) if response.is_redirect:
            location = quote(response.headers["location"].partition("?")[0], connection)
            message = _("The address redirects to %(url)s. Enter that one if you trust it.") % {"url": location}
        case RuntimeError() if "protocol version" in str(error):
            message = _("No common version of MCP: %(error)s") % {"error": quote(str(error), connection)}
        case _:
            message = _("The answer is not valid MCP. Check the address and the transport.")
    return Fault("handshake", "protocol_mismatch", message)


def quote(text: str, connection: Connection) -> str:
    """A server's own words, fit to be stored and shown."""
    return storable(connection.redactor.text(text))[:QUOTE_LENGTH]


def _silence(connection: Connection) -> Fault:
    if connection.child:
        message = _(
            "The process started but did not answer in time. Check that it speaks MCP on stdio, "
            "or raise the timeout if it has to download itself first."
        )
    else:
        message = _("The server did not answer in time. Check that it is running and that this is its MCP address.")
    return Fault("handshake" if connection.reached else "network", "timeout", message)


def _start_message(command: str, error: OSError) -> str:
    values = {"command": command, "reason": error.strerror}
    if not isinstance(error, FileNotFoundError):
        return _("“%(command)s” cannot be run: %(reason)s. Check that it is an executable file.") % values
    name = PurePath(command).name
    if name in ("npx", "node", "npm"):
        advice = _("It comes with Node.js: install that from https://nodejs.org, then restart Interlock.")
    elif name in ("uvx", "uv"):
        advice = _("It comes with uv: install that with “pipx install uv”, then restart Interlock.")
    elif " " in command:
        advice = _("Give the program alone as the command, and the rest as arguments.")
    else:
        advice = _("Install it where Interlock runs, or give its full path.")
    return _("The command “%(command)s” was not found.") % values + f" {advice}"


def exit_message(child: Child) -> str:
    if child.passed_limit == "values":
        return _("The process wrote a message with more than %(count)d values.") % {"count": MAX_MESSAGE_VALUES}
    if child.passed_limit == "seconds":
        return _("The process began a long message and did not end it in time.")
    if child.passed_limit:
        return _("The process wrote a message larger than %(size)d MiB.") % {"size": MAX_MESSAGE_BYTES >> 20}
    if child.exit_code is None:
        return _("The process closed its output.")
    return _("The process exited with code %(code)d.") % {"code": child.exit_code}


def _exit_advice(child: Child) -> str:
    message = f"{exit_message(child)} " + _("Check its arguments and environment variables.")
    if tail := storable(child.stderr)[-QUOTE_LENGTH:]:
        message += " " + _("Its last output: %(output)s") % {"output": tail}
    return message


def _unreachable(target: ServerTarget, cause: BaseException | None) -> Fault:
    values = {"host": httpx2.URL(target.endpoint).netloc.decode(), "reason": str(cause)}
    if isinstance(cause, httpx2.ConnectTimeout):
        message = _("Connecting to %(host)s timed out. Check the address, and any firewall on the way.")
        return Fault("network", "timeout", message % values)
    if isinstance(cause, AddressRefused):
        message = "%(reason)s"
    elif _is_tls_failure(cause):
        message = _(
            "No secure connection to %(host)s: %(reason)s. Check that it speaks https. "
            "For a private certificate authority, set SSL_CERT_FILE."
        )
    else:
        message = _("Cannot connect to %(host)s: %(reason)s. Check the address, and that the server is running.")
    return Fault("network", "unreachable", message % values)


def _is_tls_failure(error: BaseException | None) -> bool:
    while error and not isinstance(error, ssl.SSLError):
        error = error.__cause__ or error.__context__
    return error is not None


def _oauth_message(error: OAuthError, connection: Connection) -> str:
    reason = quote(" ".join(filter(None, [f"{error}.", error.description])), connection)
    if isinstance(error, OAuthUnavailableError):
        return _("The OAuth service is not available: %(reason)s Check its address.") % {"reason": reason}
    return _("OAuth failed: %(reason)s Check the client ID, secret and scopes.") % {"reason": reason}


def _refusal(error: HttpRefusal, connection: Connection) -> Fault:
    values = {"status": error.status}
    said = f" ({quote(error.message, connection)})" if error.message else ""
    if error.status in (401, 403):
        if connection.target.auth_type == Auth.NONE and not connection.target.headers:
            message = _("The server wants credentials (HTTP %(status)d). Choose a kind of authentication.")
        else:
            message = _("The server refused the credentials (HTTP %(status)d). Enter valid ones.")
        return Fault("auth", "auth_failed", message % values + said)
    if error.status >= 500 or error.status in (408, 429):
        message = _("The server failed with HTTP %(status)d. Check its log, or try again later.")
        return Fault("handshake", "unreachable", message % values + said)
    message = _("The server answered HTTP %(status)d. Check the address, which often ends in /mcp or /sse.")
    return Fault("handshake", "protocol_mismatch", message % values + said)
