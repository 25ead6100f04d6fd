"""What a request must pass before its body is read."""

from django.utils import timezone

from apps.accounts.authentication import KEY_LAPSED, bearer_token
from apps.accounts.key_usage import note_use
from apps.accounts.models import Key
from apps.core.net.asgi import host_is_ours, origin_is_ours
from apps.gateway import snapshot
from apps.gateway.snapshot import KeyEntry, Snapshot
from apps.mcp_endpoint.exchange import Exchange
from apps.mcp_endpoint.rpc_errors import RpcError


def check_address(exchange: Exchange) -> None:
    """Keeps pages of other sites out, also those that point their own name at this address."""
    if not host_is_ours(exchange.headers):
        raise RpcError(421, "This host name is not Interlock's. See INTERLOCK_URL and INTERLOCK_ALLOWED_HOSTS.")
    if not origin_is_ours(exchange.headers):
        raise RpcError(403, "Requests from this origin are not allowed.")


async def authenticate(exchange: Exchange, config: Snapshot) -> KeyEntry:
    """A key that `config` admits is admitted, so whatever uses it must check that `config` is current."""
    token = bearer_token(exchange.headers.get("authorization", ""))
    if not token:
        raise RpcError(
            401, "Send an agent key as `Authorization: Bearer KEY`. Make one on /me.", www_authenticate="Bearer"
        )
    digest = Key.digest_of(token)
    key = _valid_key(config, digest) or _valid_key(config := await snapshot.current(), digest)
    if key is None:
        raise RpcError(401, _why_invalid(config, digest), www_authenticate='Bearer error="invalid_token"')
    if key.agent_id is None:
        raise RpcError(403, "This is a user key. The MCP endpoint needs an agent key: make one on /me.")
    note_use(key.id)
    return key


def _valid_key(config: Snapshot, digest: str) -> KeyEntry | None:
    key = config.keys_by_digest.get(digest)
    return key if key and not key.expired(timezone.now()) and config.people[key.user_id].active else None


def _why_invalid(config: Snapshot, digest: str) -> str:
    key = config.keys_by_digest.get(digest)
    lapsed = key and config.people[key.user_id].active and key.lapsed(timezone.now())
    return KEY_LAPSED if lapsed else "This key is unknown, expired or revoked."
