"""What to paste into an MCP client, or a terminal, to use a new key."""

import json
import shlex
from dataclasses import dataclass

from django.conf import settings
from django.utils.translation import gettext as _

from apps.accounts.models import Key
from apps.core.jsontext import pretty

# Codex gives a tool 60 seconds by default, which a wait for approval would mostly use up.
CODEX_TOOL_SECONDS = 600


@dataclass(frozen=True)
class Setup:
    client: str
    instruction: str
    text: str


def setups(key: Key, token: str) -> list[Setup]:
    bearer = f"Bearer {token}"
    header = shlex.quote(f"Authorization: {bearer}")
    in_terminal = _("Run this in a terminal.")
    if key.agent is None:
        exports = f"export INTERLOCK_URL={shlex.quote(settings.INTERLOCK_URL)}\nexport INTERLOCK_KEY={token}"
        return [
            Setup(_("Command line"), in_terminal, f"{exports}\ninterlock session list"),
            Setup("curl", in_terminal, f"curl -H {header} {shlex.quote(f'{settings.INTERLOCK_URL}/api/agent')}"),
        ]
    name, url = f"interlock-{key.agent.code}", f"{settings.INTERLOCK_URL}/mcp/rpc"
    list_tools = shlex.quote(json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/list"}))
    return [
        Setup(
            "Claude Code",
            in_terminal,
            f"claude mcp add --transport http --scope user {name} {shlex.quote(url)} --header {header}",
        ),
        Setup(
            "Codex",
            _("Add this to %s.") % "~/.codex/config.toml",
            f"[mcp_servers.{name}]\nurl = {json.dumps(url)}\n"
            f'http_headers = {{ Authorization = "{bearer}" }}\ntool_timeout_sec = {CODEX_TOOL_SECONDS}',
        ),
        Setup(
            "Cursor",
            _("Add this to %s.") % "~/.cursor/mcp.json",
            pretty({"mcpServers": {name: {"url": url, "headers": {"Authorization": bearer}}}}),
        ),
        Setup(
            "curl",
            in_terminal,
            f"curl {shlex.quote(url)} -H {header} -H 'Content-Type: application/json' -d {list_tools}",
        ),
    ]
