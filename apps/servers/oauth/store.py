"""The SDK's OAuth store, encrypted in PostgreSQL. Its compare-and-set is what makes two workers refresh once."""

from datetime import timedelta

from django.db import IntegrityError, transaction
from django.utils import timezone
from mcp.client.oauth import StoredTokens, StoreKey

from apps.core import loop
from apps.servers.models import OAuthEntry


class DatabaseStore:
    def __init__(self, server_id: int) -> None:
        self.server_id = server_id

    async def get(self, key: StoreKey, /) -> str | None:
        return await loop.in_thread(
            OAuthEntry.objects.live().filter(key=str(key), server=self.server_id).values_list("value", flat=True).first
        )

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        try:
            return await loop.in_thread(self._compare_and_set, key, expected, value, ttl)
        except IntegrityError:  # Another process wrote the first value.
            return False

    @transaction.atomic
    def _compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None) -> bool:
        now = timezone.now()
        entry = OAuthEntry.objects.select_for_update().filter(key=str(key)).first()
        expired = entry and entry.expires_at and entry.expires_at <= now
        if expected != (entry.value if entry and not expired else None):
            return False
        if value is None:
            OAuthEntry.objects.filter(key=str(key)).delete()
            return True
        user_id = int(key.context.user_id) if key.context else None
        entry = entry or OAuthEntry(key=str(key), kind=key.kind, server_id=self.server_id, user_id=user_id)
        entry.value, entry.expires_at = value, now + timedelta(seconds=ttl) if ttl else None
        if key.kind == OAuthEntry.TOKENS:
            status = StoredTokens.model_validate_json(value).status
            entry.usable, entry.scopes = status.state == "authorized", " ".join(status.scopes).replace("\0", "")
        entry.save()
        return True


class DeletedEntries(DatabaseStore):
    """A user's entries as they were, beside the server's own. Nothing is written back."""

    def __init__(self, server_id: int, values: dict[str, str | None]) -> None:
        super().__init__(server_id)
        self._values = values

    async def get(self, key: StoreKey, /) -> str | None:
        return self._values[str(key)] if str(key) in self._values else await super().get(key)

    async def compare_and_set(self, key: StoreKey, expected: str | None, value: str | None, ttl: int | None, /) -> bool:
        if expected != await self.get(key):
            return False
        self._values[str(key)] = value
        return True
