"""Bounds the tools' images in one request, so that a long session stays quick and within what providers take.

Leaving one out changes the history, which costs the provider's cache and the signatures of earlier thinking. So many
go at once, and then none for a long while.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import replace
from itertools import count, pairwise

from apps.providers import images, vocabulary
from apps.providers.vocabulary import Document, Image, Part, ToolResult
from apps.turns.models import Message
from apps.uploads.limits import REQUEST_BYTES, REQUEST_PAGES

# However much room a request has, more would slow each of a session's turns.
MAX_IMAGES = 50
MAX_BYTES = 15_000_000
_LEFT_OUT = images.placeholder("a request holds the attached files, and then only the latest images that fit")


def how_many_to_leave_out(messages: list[Message], files: Iterable[list[Part]]) -> int:
    """Tools' images get the room that the parts of the attached files leave."""
    seen = [part for parts in files for part in parts if isinstance(part, Image | Document)]
    most = min(MAX_IMAGES, REQUEST_PAGES - sum(part.pages if isinstance(part, Document) else 1 for part in seen))
    most_bytes = min(MAX_BYTES, REQUEST_BYTES - sum(len(part.data) * 3 // 4 for part in seen))
    sent: deque[int] = deque()

    def exceeds(share: float) -> bool:
        return len(sent) > share * most or sum(sent) > share * most_bytes

    left_out = 0
    for results in _results_of_each_reply(messages):
        items = [item for result in results for item in result.content]
        # A larger one is shrunk.
        new = [min(item.size, images.MAX_BYTES) for item in items if isinstance(item, Image)]
        sent += new
        if new and exceeds(1):
            while sent and exceeds(0.5 if len(sent) > len(new) else 1):
                sent.popleft()
                left_out += 1
    return left_out


def without_first(history: list[vocabulary.Message], left_out: int) -> list[vocabulary.Message]:
    numbers = count()

    def thinned(part: Part) -> Part:
        if not isinstance(part, ToolResult):
            return part
        content = [_LEFT_OUT if isinstance(item, Image) and next(numbers) < left_out else item for item in part.content]
        return replace(part, content=content)

    return [vocabulary.Message(message.role, list(map(thinned, message.parts))) for message in history]


def _results_of_each_reply(messages: list[Message]) -> list[list[ToolResult]]:
    """A model gets these together. The answer to a server's prompt is sent as the person's words."""
    batches: list[list[ToolResult]] = [[]]
    for before, message in pairwise(messages):
        if message.role == Message.Role.TOOL and not before.fetches_prompt:
            batches[-1] += [part for part in message.parts if isinstance(part, ToolResult)]
        elif batches[-1]:
            batches.append([])
    return batches
