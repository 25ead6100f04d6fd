from django.http import JsonResponse

from apps.core import counters, loop


class OAuthError(Exception):
    """`code` is one of OAuth's, and the message names the cause."""

    def __init__(self, code: str, message: str, status: int = 400, retry_after: int | None = None) -> None:
        super().__init__(message)
        self.code, self.status = code, status
        self.headers = {"Retry-After": str(retry_after)} if retry_after else {}

    def as_json(self) -> JsonResponse:
        body = {"error": self.code, "error_description": str(self)}
        return JsonResponse(body, status=self.status, headers=self.headers)


def limit_rate(name: str, most: int, seconds: int, message: str) -> None:
    taken = loop.run(counters.take((counters.Counter(f"calls:oauth:{name}", most),), seconds, least=1, most=1))
    if taken.full:
        raise OAuthError("temporarily_unavailable", message, 429, retry_after=int(taken.seconds) + 1)
