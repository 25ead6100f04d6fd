"""Finds the server entries in the configuration of Claude Desktop, Claude Code, Cursor, VS Code or Codex."""

import json
import re
import tomllib
from collections.abc import Iterable
from typing import Any

import json5
from django.utils.translation import gettext as _

from apps.core import jsontext
from apps.manifests.errors import UnreadableFile

# Claude Code keeps its history in the same file as its servers.
MAX_BYTES = 16 << 20
# The parser that takes comments is slow.
MAX_COMMENTED_CHARACTERS = 256 << 10
MAX_ENTRIES = 200
SECTIONS = ["mcpServers", "servers", "mcp_servers"]
ADDRESS_KEYS = {"command", "url", "serverUrl", "httpUrl"}


class _Object(dict[str, Any]):
    """Remembers repeated keys, of which JSON would keep only the last."""

    def __init__(self, pairs: Iterable[tuple[str, Any]]) -> None:
        self.pairs = list(pairs)
        super().__init__(self.pairs)


def read_entries(content: bytes) -> list[tuple[str, Any]]:
    """Names and entries, in the file's order. Numbers stay as they were written."""
    if len(content) > MAX_BYTES:
        raise UnreadableFile(_("The file is larger than %(most)d MiB.") % {"most": MAX_BYTES >> 20})
    try:
        text = content.decode(json.detect_encoding(content)).lstrip("\ufeff")
    except UnicodeDecodeError:
        raise UnreadableFile(_("The file is not UTF-8 text. Save it as UTF-8.")) from None
    try:
        entries = _entries(_parse(text))
        jsontext.check_depth([entry for _name, entry in entries])
    except (RecursionError, ValueError):
        raise UnreadableFile(_("The file is nested too deeply.")) from None
    if not entries:
        raise UnreadableFile(_("The file lists no servers under mcpServers, servers or mcp_servers."))
    if len(entries) > MAX_ENTRIES:
        raise UnreadableFile(_("The file lists more than %(most)d servers.") % {"most": MAX_ENTRIES})
    return entries


def _parse(text: str) -> Any:
    # What is copied from a README may have its code fence, or be only the inside of an object.
    if fenced := re.fullmatch(r"```\w*(.*)```", text.strip(), re.DOTALL):
        text = fenced[1]
    if re.match(r'\s*"[^"\n]*"\s*:', text):
        text = f"{{{text}\n}}"
    if not text.lstrip().startswith(("{", "/")):
        try:
            return tomllib.loads(text, parse_float=str)
        except tomllib.TOMLDecodeError as error:
            message = _("The file is neither a JSON object nor valid TOML: %(cause)s.")
            raise UnreadableFile(message % {"cause": error}) from None
    try:
        return json.loads(text, object_pairs_hook=_Object, parse_int=str, parse_float=str, parse_constant=str)
    except json.JSONDecodeError as error:
        cause = f"{error.msg} (line {error.lineno}, column {error.colno})"
        # JSON5 would drop the backslashes of C:\Users rather than refuse them.
        if "escape" not in error.msg and len(text) <= MAX_COMMENTED_CHARACTERS:
            try:
                return json5.loads(text, object_pairs_hook=_Object, parse_int=_as_written, parse_float=str)
            except ValueError as second:
                cause = str(second).replace("<string>:", "line ")
        raise UnreadableFile(_("The file is not valid JSON: %(cause)s.") % {"cause": cause}) from None


def _as_written(literal: str, base: int = 10) -> str:
    return literal


def _entries(document: dict[str, Any]) -> list[tuple[str, Any]]:
    # VS Code's settings.json nests them under "mcp", and Claude Code also lists them by project.
    holders = [document, document.get("mcp"), *(project for _path, project in _pairs(document.get("projects")))]
    sections = [value for holder in holders for key, value in _pairs(holder) if key in SECTIONS]
    if sections:
        return [pair for section in sections for pair in _pairs(section)]
    bare = _pairs(document)
    return bare if any(isinstance(entry, dict) and entry.keys() & ADDRESS_KEYS for _name, entry in bare) else []


def _pairs(value: Any) -> list[tuple[str, Any]]:
    return value.pairs if isinstance(value, _Object) else list(value.items()) if isinstance(value, dict) else []
