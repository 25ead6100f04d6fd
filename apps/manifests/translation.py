"""One entry of an MCP client's configuration, as a server of ours."""

import math
import re
import shlex
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from apps.core.http import check_endpoint
from apps.servers import inline_secrets
from apps.servers.models import McpServer
from apps.servers.models.choices import Auth, Transport
from apps.servers.models.server import MAX_TIMEOUT_SECONDS

PLACEHOLDER = re.compile(r"\$\{[^{}]+\}")
BEARER = re.compile(r"(?i)\s*bearer(\s|\Z)")
TRANSPORTS = {
    "stdio": Transport.STDIO,
    "sse": Transport.SSE,
    "http": Transport.STREAMABLE_HTTP,
    "streamablehttp": Transport.STREAMABLE_HTTP,
}
# Stands in for an address that is mostly placeholder. No name under .invalid ever resolves.
NO_ADDRESS = "https://address-needed.invalid/"
# Settings without which the server would not work, or would offer more than it did.
ESSENTIAL_KEYS = [
    "auth",
    "cwd",
    "disabledTools",
    "disabled_tools",
    "enabled_tools",
    "envFile",
    "headersHelper",
    "oauth",
    "sandbox",
    "sandboxEnabled",
]


class Translation:
    """Raises ValidationError if the entry makes no sense. Nothing is ever read from Interlock's own environment."""

    def __init__(self, name: str, entry: Any) -> None:
        if not isinstance(entry, dict):
            raise ValidationError(_("The entry is not an object."))
        self._rest = {key: value for key, value in entry.items() if value not in (None, "", [], {})}
        self.lacks: list[str] = []
        self.server = server = McpServer(name=name.strip(), description=self._text("description"))
        url = self._text("url", "serverUrl") or self._text("httpUrl")
        server.transport_type = self._transport(url)
        if server.is_stdio:
            self._read_command()
        else:
            self._read_address(url)
        if seconds := self._text("tool_timeout_sec"):
            server.timeout_seconds = _seconds(seconds)
        self.lacks += [_("a substitute for %(key)s") % {"key": key} for key in ESSENTIAL_KEYS if self._rest.pop(key, 0)]
        disabled, enabled = self._flag("disabled", False), self._flag("enabled", True)
        self.disabled_in_file = disabled or not enabled
        server.enabled = not (self.disabled_in_file or server.is_stdio or self.lacks)
        self.ignored = list(self._rest)

    def _transport(self, url: str) -> int:
        named = self._text("type", "transport", "transportType")
        if named:
            if transport := TRANSPORTS.get(re.sub(r"[\s_-]", "", named.lower())):
                return transport
            raise ValidationError(_("The transport “%(name)s” is not supported.") % {"name": named[:40]})
        if bool(url) == ("command" in self._rest):
            raise ValidationError(_("The entry needs either a command or a url."))
        if not url:
            return Transport.STDIO
        return Transport.SSE if re.match(r"[^?#]*/sse/?([?#]|\Z)", url.strip()) else Transport.STREAMABLE_HTTP

    def _read_command(self) -> None:
        server = self.server
        server.command = self._text("command").strip()
        server.args = [_as_text(argument, "args") for argument in self._take("args", list)]
        # Cursor takes a whole command line. A path may have spaces of its own, so there only an option shows one.
        if not server.args and re.match(r"[\w.-]+\s|\S+\s+--?\w", server.command):
            try:
                server.command, *server.args = shlex.split(server.command.replace("\\", "\\\\"))
            except ValueError:
                raise ValidationError(_("The command has a quote that is never closed.")) from None
        self._note_placeholders(server.command, _("the command"))
        self._note_placeholders(" ".join(server.args), _("the arguments"))
        server.env_vars = self._secrets("env", _("the variable %(name)s"))
        for name in self._take("env_vars", list):
            self.lacks.append(_("the variable %(name)s") % {"name": _as_text(name, "env_vars")})

    def _read_address(self, url: str) -> None:
        server = self.server
        server.endpoint = url
        if self._note_placeholders(url, _("the address")):
            try:
                check_endpoint(url)
            except ValidationError:
                server.endpoint = NO_ADDRESS
        label = _("the header %(name)s")
        server.headers = self._secrets("headers", label) | self._secrets("http_headers", label)
        token = self._text("bearer_token")
        for name in [name for name in server.headers if name.lower() == "authorization"]:
            if not token and BEARER.match(server.headers[name]):
                token = server.headers.pop(name)
        if token and not self._note_placeholders(token, _("the Bearer token")):
            server.auth_type, server.auth_config = Auth.BEARER, {"token": token}
        if variable := self._text("bearer_token_env_var"):
            self.lacks.append(f"{_('the Bearer token')} ({variable})")
        for name, variable in self._take("env_http_headers", dict).items():
            self.lacks.append(f"{label % {'name': name}} ({_as_text(variable, 'env_http_headers')})")

    def _secrets(self, key: str, label: str) -> dict[str, str]:
        """Without those that hold a placeholder, which must never be sent as if it were the value."""
        pairs = {name: _as_text(value, key) for name, value in self._take(key, dict).items() if value is not None}
        return {name: text for name, text in pairs.items() if not self._note_placeholders(text, label % {"name": name})}

    def _note_placeholders(self, text: str, subject: str) -> bool:
        # Only the name is told: a default may be a secret, and so may whatever is not a variable at all.
        known = (inline_secrets.PLACEHOLDER.fullmatch(placeholder) for placeholder in PLACEHOLDER.findall(text))
        names = dict.fromkeys(f"${{{match['name'] if match else '…'}}}" for match in known)
        if names:
            self.lacks.append(f"{subject} ({', '.join(names)})")
        return bool(names)

    def _text(self, *keys: str) -> str:
        return next((_as_text(self._rest.pop(key), key) for key in keys if key in self._rest), "")

    def _flag(self, key: str, default: bool) -> bool:
        text = self._text(key).lower()
        if text not in ("", "true", "false"):
            raise ValidationError(_("“%(key)s” must be true or false.") % {"key": key})
        return text == "true" if text else default

    def _take(self, key: str, kind: type) -> Any:
        value = self._rest.pop(key, kind())
        if not isinstance(value, kind):
            message = _("“%(key)s” must be a list.") if kind is list else _("“%(key)s” must be an object.")
            raise ValidationError(message % {"key": key})
        return value


def _as_text(value: Any, key: str) -> str:
    if not isinstance(value, str | int):
        raise ValidationError(_("“%(key)s” holds something that is not text.") % {"key": key})
    return str(value).lower() if isinstance(value, bool) else str(value)


def _seconds(text: str) -> int:
    try:
        return min(math.ceil(float(text)), MAX_TIMEOUT_SECONDS)
    except (ValueError, OverflowError):
        raise ValidationError(_("“tool_timeout_sec” must be a number.")) from None
