"""What a webhook's caller sends."""

import hashlib
from dataclasses import dataclass

MAX_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Body:
    content: bytes
    media_type: str

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.content).hexdigest()
