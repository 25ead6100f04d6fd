"""What the search index knows of a block of records: a Bloom filter of the runs of four and five bytes in its text.

A signature has two regions, because a reader who may not see payloads must learn nothing from how long a search takes.
Stored segments depend on all of this, so a change needs a migration that deletes them.
"""

from dataclasses import dataclass
from typing import Any

NAMES = ("tool_name", "caller_name", "agent_code", "server_code", "approver_name", "reason", "client", "client_address")
PAYLOADS = ("arguments", "result", "user_message")
# An odd multiplier for each length of run. Runs of three would not do: a few records of hex hold nearly all of them.
MULTIPLIERS = {4: 0x9E3779B97F4A7C15, 5: 0xC2B2AE3D27D4EB4F}
WINDOW = 8


@dataclass(frozen=True)
class Region:
    offset: int
    bits: int

    def slot(self, window: Any, length: int) -> Any:
        """Of the first `length` bytes of a little-endian window, which is a number or an array of them."""
        multiplier = (MULTIPLIERS[length] << 8 * (WINDOW - length)) % 2**64
        return ((window * multiplier & 2**64 - 1) >> 64 - self.bits) + self.offset

    def slots_of(self, word: str) -> list[int]:
        """All of these are set for a text that holds the word. A very short word has none."""
        text = folded(word)
        return [
            self.slot(int.from_bytes(text[start : start + length], "little"), length)
            for length in MULTIPLIERS
            for start in range(len(text) - length + 1)
        ]


OF_EVERYTHING = Region(offset=0, bits=16)
OF_NAMES = Region(offset=2**16, bits=12)
SLOTS = 2**16 + 2**12


def folded(text: str) -> bytes:
    """Makes equal whatever PostgreSQL's `upper` does in any locale, Turkish included."""
    return text.upper().replace("İ", "I").encode()
