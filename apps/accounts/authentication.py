from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from apps.accounts.key_usage import note_use
from apps.accounts.models import Key, User

# Short enough to be the reason with which a WebSocket closes.
KEY_LAPSED = "This key has lapsed: its user has not signed in for too long. Sign in to Interlock to renew it."


def bearer_token(authorization: str) -> str | None:
    scheme, _, token = authorization.strip().partition(" ")
    return token.strip() if scheme.lower() == "bearer" else None


def user_key(token: str) -> Key:
    """The key that may act as its user on REST and WebSockets."""
    key = Key.objects.select_related("user").filter(digest=Key.digest_of(token), user__is_active=True).first()
    if key is None or key.has_expired:
        raise AuthenticationFailed("This key is unknown, expired or revoked.")
    if key.user.keys_have_lapsed:
        raise AuthenticationFailed(KEY_LAPSED)
    if key.agent_id is not None:
        raise AuthenticationFailed("An agent key works only on the MCP endpoint. Use a user key here.")
    note_use(key.pk)
    return key


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Key] | None:
        token = bearer_token(request.headers.get("Authorization", ""))
        if token is None:
            return None
        key = user_key(token)
        return key.user, key

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class KeyAuthenticationSchema(OpenApiAuthenticationExtension):
    target_class = KeyAuthentication
    name = "key"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
