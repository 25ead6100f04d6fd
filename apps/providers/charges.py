"""What one request to a model has cost, however it ended."""

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from decimal import Decimal

from apps.providers import prices, tokens
from apps.providers.models import ModelCard
from apps.providers.pulse import Pulse
from apps.providers.replies.base import ReplyReader
from apps.providers.vocabulary import Request, Usage

# Vendors bill all of a model's thinking, but send a summary of it or nothing. Only the time that it took shows.
THINKING_TOKENS_A_SECOND = 50


@dataclass(frozen=True, slots=True)
class Charge:
    # As the provider counted. The other two also hold an estimate of what it left out.
    reported: Usage
    tokens: int
    # None if the model's prices are not known.
    cost: Decimal | None


def cost_of(charges: Iterable[Charge]) -> Decimal:
    return sum((charge.cost for charge in charges if charge.cost), Decimal())


def charge_for(card: ModelCard, request: Request, pulse: Pulse, *, is_whole: bool, was_cut: bool = False) -> Charge:
    """Most providers give their counts last, and some never. One that cut the request counted only a part of it."""
    usage = reported = pulse.reader.usage() if pulse.reader else Usage()
    if was_cut or usage.total == usage.output_tokens:
        usage = Usage(tokens.estimate(request), usage.output_tokens)
    if pulse.reader and not (is_whole and usage.output_tokens):
        usage = replace(usage, output_tokens=max(usage.output_tokens, _estimate_output(card, pulse.reader)))
    return Charge(reported, usage.total, prices.cost(card, usage))


def _estimate_output(card: ModelCard, reader: ReplyReader) -> int:
    written = tokens.estimate(Request("".join(piece for block in reader.blocks for piece in block.pieces), []))
    if reader.stop or all(block.kind != "thinking" for block in reader.blocks):
        return written
    by_time = int((time.monotonic() - reader.began_at) * THINKING_TOKENS_A_SECOND)
    return max(written, min(by_time, card.reply_tokens))
