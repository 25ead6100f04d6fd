"""What a reply cost, from each vendor's way of saying it."""

from contextlib import suppress

from apps.providers.vocabulary import Json, Usage

# Far above any real count. A false one must not overflow the day's total, which later turns add to.
MOST_TOKENS = 100_000_000

_READ = ("cached_tokens", "prompt_cache_hit_tokens", "cache_read_input_tokens", "num_cached_tokens")
_WRITTEN = ("cache_write_tokens", "cache_creation_input_tokens", "cache_creation_tokens")
_DETAILS = ("prompt_tokens_details", "input_tokens_details", "completion_tokens_details", "output_tokens_details")


def anthropic_usage(counts: Json) -> Usage:
    return Usage(*(_count(counts, *names) for names in (["input_tokens"], ["output_tokens"], _READ, _WRITTEN)))


def openai_usage(counts: Json) -> Usage:
    """OpenAI's input count includes the cached tokens, and its output count the thinking. Its imitators' may not."""
    for name in _DETAILS:
        if isinstance(details := counts.get(name), dict):
            counts = counts | {key: value for key, value in details.items() if value}
    prompt = _count(counts, "prompt_tokens", "input_tokens")
    output = _count(counts, "completion_tokens", "output_tokens")
    read, written = _count(counts, *_READ), _count(counts, *_WRITTEN)
    cached, thinking = read + written, _count(counts, "reasoning_tokens")
    unexplained = max(_count(counts, "total_tokens") - prompt - output, 0) if prompt else 0
    if cached > prompt or cached == unexplained != thinking:
        unexplained = max(unexplained - cached, 0)
    else:
        prompt -= cached
    # Gemini's thinking shows only in the total.
    output += unexplained or (thinking if thinking > output else 0)
    return Usage(prompt, output, read, written)


def _count(counts: Json, *names: str) -> int:
    """The first that is given. A count that makes no sense must not lose the answer."""
    for name in names:
        with suppress(TypeError, ValueError, OverflowError):
            if count := int(counts.get(name) or 0):
                return min(max(count, 0), MOST_TOKENS)
    return 0
