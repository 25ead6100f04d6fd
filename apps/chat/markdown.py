"""Model output as HTML. It is untrusted, so it carries no markup of its own and loads nothing."""

import time
from collections.abc import Sequence
from typing import Any

from django.utils.html import escape, linebreaks
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token

from apps.chat.code_highlights import highlighted
from apps.core import jsontext

# For all the code blocks of one text. Those that are left stay plain.
HIGHLIGHTING_SECONDS = 2.0
# Of CPU. The longest replies need a fraction of it, but thousands of unclosed brackets would take many times as long.
PARSING_SECONDS = 1.0


class _TooSlow(Exception):
    pass


def _watch_the_time(state: StateInline, silent: bool) -> bool:
    if time.thread_time() > state.env["parsed_by"]:
        raise _TooSlow
    return False


def _code(renderer: Any, tokens: Sequence[Token], index: int, options: Any, shared: Any) -> str:
    language = "".join(tokens[index].info.split()[:1])
    code = highlighted(tokens[index].content, language, deadline=shared["deadline"])
    return f'<pre class="highlight" data-language="{escape(language)}"><code>{code}</code></pre>\n'


def _link(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    tokens[index].attrs |= {"target": "_blank", "rel": "noopener noreferrer"}
    return renderer.renderToken(tokens, index, options, env)


def _image_as_link(renderer: Any, tokens: Sequence[Token], index: int, options: Any, env: Any) -> str:
    """Loading an image would send its address, and whatever a model put in it, to a stranger."""
    address = escape(tokens[index].attrs["src"])
    return (
        f'<a href="{address}" target="_blank" rel="noopener noreferrer">{escape(tokens[index].content) or address}</a>'
    )


_parser = MarkdownIt("js-default", {"breaks": True})
_parser.inline.ruler.before("newline", "watch_the_time", _watch_the_time)
_parser.add_render_rule("fence", _code)
_parser.add_render_rule("code_block", _code)
_parser.add_render_rule("link_open", _link)
_parser.add_render_rule("image", _image_as_link)


def render(text: str) -> str:
    text = jsontext.storable(text)
    limits = {"deadline": time.monotonic() + HIGHLIGHTING_SECONDS, "parsed_by": time.thread_time() + PARSING_SECONDS}
    try:
        return _parser.render(text, limits)
    except _TooSlow:
        return linebreaks(text, autoescape=True)


def with_html(event: dict[str, Any]) -> dict[str, Any]:
    block = event.get("block", {})
    if block.get("kind") == "text" and "text" in block:
        return event | {"block": block | {"html": render(block["text"])}}
    return event
