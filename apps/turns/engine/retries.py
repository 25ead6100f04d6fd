"""Asking a model again after a failure that may pass. The session is told each time."""

import asyncio
import math
import random
from functools import partial

from django.utils.translation import gettext as _

from apps.core.wordings import shown
from apps.providers.errors import ProviderError
from apps.providers.models import ModelCard
from apps.providers.vocabulary import Request
from apps.turns.engine import metering, silence
from apps.turns.engine.silence import Attempt, ModelSilent, T
from apps.turns.engine.turn_run import Run
from apps.turns.journal import Journal

PAUSES = (0.5, 1.5, 4)
# A provider that asks for more patience than this has failed, as far as a person in a chat is concerned.
LONGEST_PAUSE = 30
MOST_SILENCES = 2


async def with_retries(attempt: Attempt[T], run: Run, card: ModelCard, request: Request) -> T:
    charged = partial(metering.charged, attempt, run, card, request)
    failures = silences = 0
    while True:
        budgets = await metering.admit(run, card, request)
        try:
            # A dead connection is best replaced soon, but a slow model must get further the second time.
            answer = await silence.wait_for(charged, run, card, card.patience_seconds * (silences + 1))
        except ProviderError as error:
            await run.append(Journal.discard_draft)
            failures, silences = failures + 1, silences + isinstance(error, ModelSilent)
            is_last = failures > len(PAUSES) or silences == MOST_SILENCES
            if is_last or not error.retryable or (error.retry_after or 0) > LONGEST_PAUSE:
                raise
            pause = PAUSES[failures - 1] * random.uniform(0.75, 1) if error.retry_after is None else error.retry_after
            await run.append(partial(_announce, error, failures, pause))
            await asyncio.sleep(pause)
        else:
            await metering.give_notices(run, budgets)
            return answer


def _announce(error: ProviderError, number: int, pause: float, journal: Journal) -> None:
    text = _("Try %(number)d failed, so the model is asked again in %(seconds)d s. %(cause)s")
    facts = {"number": number, "seconds": math.ceil(pause), "cause": shown(error.brief)}
    journal.notice(text % facts, level="warning")
