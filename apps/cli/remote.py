"""The commands that work over HTTP reach Interlock through this client. It does not import Django."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import httpx2
import typer

from apps.cli.terminal import fail
from apps.core.errors import as_sentence
from apps.core.net.blocking_transport import BlockingTransport
from config.home import HomeError

DEFAULT_URL = "http://127.0.0.1:8000"
PAGE_SIZE = 200
TIMEOUT = httpx2.Timeout(120, connect=10)
# One event may carry a tool's images.
MAX_EVENT_BYTES = 64 << 20


class RemoteError(Exception):
    """One sentence for the user. `status` is None when Interlock did not answer."""

    def __init__(self, message: str, status: int | None = None, reply: Any = None) -> None:
        super().__init__(message)
        self.status, self.reply = status, reply


class Remote:
    """Paths are relative to /api/, and keyword arguments that are not None become the query."""

    def __init__(self, url: str, http: httpx2.Client) -> None:
        self.url = url
        self._http = http

    def get(self, path: str, **query: Any) -> Any:
        return self.request("GET", path, **query).json()

    def post(self, path: str, body: Any = None) -> Any:
        response = self.request("POST", path, body or {})
        return response.json() if response.content else None

    def upload(self, path: str, file: Path) -> Any:
        try:
            with file.open("rb") as content, self._reaching():
                # A name that is not UTF-8 could not be sent.
                name = file.name.encode(errors="replace").decode()
                return self._checked(self._http.post(path, files={"file": (name, content)})).json()
        except OSError as error:
            raise RemoteError(f"{file}: {error.strerror}.") from None
        except RemoteError as error:
            raise RemoteError(f"{file}: {str(error).removeprefix('file: ')}", error.status) from None

    def patch(self, path: str, body: Any) -> Any:
        return self.request("PATCH", path, body).json()

    def delete(self, path: str) -> None:
        self.request("DELETE", path)

    def request(self, method: str, path: str, body: Any = None, **query: Any) -> httpx2.Response:
        with self._reaching():
            return self._checked(self._http.request(method, path, json=body, params=_present(query)))

    def items(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        """Every row of a list, fetching its pages as they are needed."""
        page = 1
        while True:
            reply = self.get(path, page=page, size=PAGE_SIZE, **query)
            yield from reply["items"]
            if page * PAGE_SIZE >= reply["total"]:
                return
            page += 1

    def latest(self, path: str, limit: int, **query: Any) -> list[dict[str, Any]]:
        """The first rows of a list, for a command that has `--limit`."""
        found = self.items(path, **query)
        rows = list(islice(found, limit))
        if next(found, None):
            typer.echo(f"These are the latest {limit}; --limit lists more.", err=True)
        return rows

    def find(self, resource: str, field: str, value: str) -> dict[str, Any]:
        """The row that a person named, as in `find("agent", "code", "sample")`."""
        known = []
        for row in self.items(resource):
            if row[field] == value:
                return row
            known.append(row[field])
        choices = f"choose from {', '.join(sorted(known)[:20])}" if known else "none is shared with you"
        raise RemoteError(f"There is no {resource.replace('-', ' ')} with the {field} “{value}”; {choices}.", 404)

    def events(self, path: str, **query: Any) -> Iterator[dict[str, Any]]:
        with self._reaching(), self._http.sse(path, params=_present(query), max_event_size=MAX_EVENT_BYTES) as source:
            self._checked(source.response)
            for event in source:
                if event.data:
                    yield json.loads(event.data)

    @contextmanager
    def _reaching(self) -> Iterator[None]:
        try:
            yield
        except httpx2.TransportError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise RemoteError(
                f"Interlock does not answer at {self.url} ({cause}); start it, or set INTERLOCK_URL to its address."
            ) from None

    def _checked(self, response: httpx2.Response) -> httpx2.Response:
        if response.is_success and "html" not in response.headers.get("content-type", ""):
            return response
        status = response.status_code
        if status == 401:
            raise RemoteError("INTERLOCK_KEY was refused; it must be a user key that is still valid.", status)
        try:
            reply = json.loads(response.read())
        except ValueError:
            message = f"{response.url} answered with HTTP {status} and no JSON; check INTERLOCK_URL and any id."
            raise RemoteError(message, status) from None
        raise RemoteError(as_sentence(reply), status, reply)


@contextmanager
def connect(timeout: httpx2.Timeout = TIMEOUT) -> Iterator[Remote]:
    """A RemoteError raised inside ends the command with its sentence and exit code 1."""
    url = os.environ.get("INTERLOCK_URL", "").strip().rstrip("/") or DEFAULT_URL
    key = os.environ.get("INTERLOCK_KEY", "").strip()
    if not key:
        fail("Set INTERLOCK_KEY to a user key; `interlock key create --user NAME` or the /me page makes one.")
    if not (key.isascii() and key.isprintable()):
        fail("INTERLOCK_KEY holds characters that no key has; copy it again.")
    if not url.startswith(("http://", "https://")):
        fail(f"INTERLOCK_URL must start with http:// or https://, and it is “{url}”.")
    headers = {"Authorization": f"Bearer {key}"}
    try:
        with httpx2.Client(
            base_url=f"{url}/api/", headers=headers, timeout=timeout, transport=BlockingTransport()
        ) as http:
            yield Remote(url, http)
    except httpx2.InvalidURL as error:
        fail(f"The address is not valid ({error}); check INTERLOCK_URL.")
    except UnicodeError:
        fail("The input is not UTF-8 text.")
    except (RemoteError, HomeError) as error:
        fail(str(error))


def _present(query: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in query.items() if value is not None}
