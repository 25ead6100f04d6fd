"""Bounds the tools' images in one request, so that a long session stays quick and within what providers take.

Leaving one out changes the history, which costs the provider's cache and the signatures of earlier thinking. So many
go at once, and then none for a long while.
"""

from collections import deque
from dataclasses import replace
from itertools import count, pairwise

from apps.providers import images, vocabulary
from apps.providers.vocabulary import Image, Part, ToolResult
from apps.turns.models import Message

# Anthropic's limits, the tightest, are 100 images and 32 MB of JSON. These leave room for a person's own files.
MAX_IMAGES = 50
MAX_BYTES = 15_000_000
_LEFT_OUT = images.placeholder("a request holds only the latest images from tools")


def how_many_to_leave_out(messages: list[Message]) -> int:
    sent: deque[int] = deque()
    left_out = 0
    for results in _results_of_each_reply(messages):
        items = [item for result in results for item in result.content]
        # A larger one is shrunk.
        new = [min(item.size, images.MAX_BYTES) for item in items if isinstance(item, Image)]
        sent += new
        if new and _exceeds(sent, 1):
            while _exceeds(sent, 0.5 if len(sent) > len(new) else 1):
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


def _exceeds(sizes: deque[int], share: float) -> bool:
    return len(sizes) > share * MAX_IMAGES or sum(sizes) > share * MAX_BYTES
