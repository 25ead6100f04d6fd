"""`urlHost()` and `emailDomains()`. They accept only what all parsers read alike, and raise ValueError on the rest."""

import ipaddress
import re
from typing import Any

import idna

MAX_HOST = 253
ASCII_HOST = re.compile(r"[a-z0-9_-]{1,63}(?:\.[a-z0-9_-]{1,63})*")
# Browsers and resolvers take 2130706433, 0x7f.1 and 0177.0.0.1 for addresses.
NUMERIC_END = re.compile(r"(?:\A|\.)(?:\d+|0x[0-9a-f]*)\Z")
CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029]")

# In other schemes, such as file: and postgres:, the host need not be where the request goes.
URL = re.compile(
    r"""(?ai: https? | wss? | ftps? | sftp | ssh | git )://
    (?: [A-Za-z0-9._~%!$&'*+,=:-]*+ @ )?
    (?: \[ (?P<ipv6>[0-9A-Fa-f:.]++) \] | (?P<host>[^/?\#:@]++) )
    (?: : (?P<port>[0-9]{0,5}) )?
    (?: [?\#] [^/@]*+ )?
    (?: /.* )?""",
    re.VERBOSE,
)

# No part but the address may hold an @. A % or ! before it would ask a relay to send the mail on.
WORDS = r"""[^@＠﹫<>()\[\]"\\,;:]"""
QUOTED = r'''"[^@＠﹫<>"\\]*+"'''
COMMENT = rf"\((?:{WORDS}|,)*+\)"
ADDRESS = r"""(?:[A-Za-z0-9#$&'*+/=?^_`{}~.-]++|"[A-Za-z0-9 +_.-]++")@[^\s@<>()",;]++"""
MAILBOX = re.compile(
    rf"""(?: {WORDS}++ : [ ]*+ )?  # the name of a group
    (?: (?P<bare>{ADDRESS})
      | (?: "(?P<echo>{ADDRESS})"[ ]*+ | (?: {WORDS} | {QUOTED} | {COMMENT} )*+ ) < (?P<bracketed>{ADDRESS}) > )
    (?: [ ] | {COMMENT} )*+
    (?: [,;] [,; ]*+ | \Z )""",
    re.VERBOSE,
)


def url_host(url: Any) -> str:
    match = URL.fullmatch(url) if isinstance(url, str) and not CONTROL.search(url) else None
    if match is None or int(match["port"] or 0) > 65535:
        raise ValueError("it takes a plain address that starts with its scheme, such as https://")
    if match["host"]:
        return _host(match["host"])
    try:
        address = ipaddress.IPv6Address(match["ipv6"])
    except ValueError:
        raise ValueError("the host is no IPv6 address") from None
    return str(address.ipv4_mapped or address)


def email_domains(recipients: Any) -> list[str]:
    texts = recipients if isinstance(recipients, list) else [recipients]
    return list(dict.fromkeys(domain for text in texts for domain in _domains(text)))


def _domains(text: Any) -> list[str]:
    # A line break could start another header, and mail libraries decode =?utf-8?q?=40?= to @.
    if not isinstance(text, str) or CONTROL.search(text) or "=?" in text:
        raise ValueError("it takes text, or a list of texts, with no line break or encoded word")
    text, domains, done = text.strip(",; "), list[str](), 0
    # Text with no address fails too, because everything is true of all the items of an empty list.
    while done < len(text) or not domains:
        match = MAILBOX.match(text, done)
        if match is None or match["echo"] not in (None, match["bracketed"]):
            raise ValueError("the text is not a list of plain email addresses")
        domains.append(_host((match["bare"] or match["bracketed"]).rpartition("@")[2]))
        done = match.end()
    return domains


def _host(written: str) -> str:
    """In lower-case ASCII, without a final dot."""
    host = written.lower().removesuffix(".")
    try:
        if len(host) > MAX_HOST:
            raise ValueError
        # The two standards for names in other scripts disagree on some, such as faß.example.
        if not host.isascii() and (host := idna.encode(host).decode()) != _older_form(written):
            raise ValueError
        if not ASCII_HOST.fullmatch(host):
            raise ValueError
        return str(ipaddress.IPv4Address(host)) if NUMERIC_END.search(host) else host
    except ValueError:
        raise ValueError("the host's name is malformed, or programs would read it differently") from None


def _older_form(host: str) -> str:
    return host.encode("idna").decode().lower().removesuffix(".")
