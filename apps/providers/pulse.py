import time
from dataclasses import dataclass, field

import httpx2

from apps.providers.replies.base import ReplyReader


@dataclass(slots=True)
class Pulse:
    """The signs of life of one request to a model, for whoever decides how long to wait for it."""

    # When the request began, or its reply last grew.
    beat_at: float = field(default_factory=time.monotonic)
    response: httpx2.Response | None = None
    # What has come of the reply, from when the provider has accepted the request.
    reader: ReplyReader | None = None

    @property
    def silent_seconds(self) -> float:
        return time.monotonic() - self.beat_at

    @property
    def has_begun(self) -> bool:
        """Any byte of the stream counts, such as a keep-alive. Headers do not, because a proxy may send them."""
        return self.response is not None and self.response.num_bytes_downloaded > 0
