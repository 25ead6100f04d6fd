"""The loopback server that plays a script."""

import json
import secrets
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.scripted_model import steps
from tests.scripted_model.completions_api import CompletionsApi
from tests.scripted_model.messages_api import MessagesApi
from tests.scripted_model.received import Received, Rejected
from tests.scripted_model.responses_api import ResponsesApi

APIS = {api.path: api for api in (MessagesApi, ResponsesApi, CompletionsApi)}
MODELS = {"anthropic": "claude-sonnet-5-6", "openai": "gpt-6.2-sol", "openai-compatible": "deepseek-reasoner"}
POLL_SECONDS = 0.02


class ScriptedModel:
    """Use it as a context manager, or through the `model` fixture.

    `requests` holds the accepted requests, and `rejections` the reason for each that a real API would refuse.
    Every reply reports `usage`. Set `key` to None for a server that wants no key.

    `fussy` makes it a server with a dialect: it gets each request first, and may return a `status` or `raw` step to
    refuse it with. `refused` holds those requests.
    `pages` has the JSON that it answers a GET with, by path.
    """

    def __init__(self):
        self.key = f"sk-scripted-{secrets.token_hex(12)}"
        self.usage = {"input": 100, "output": 20, "cache_read": 0, "cache_write": 0}
        self.requests = []
        self.rejections = []
        self.fussy = lambda request: None
        self.refused = []
        self.pages = {}
        self.closed = threading.Event()
        self._replies = deque()
        self._responder = None
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(POLL_SECONDS,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._server.connections):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def card(self, provider="anthropic", **fields):
        """The body for POST /api/model."""
        return {
            "name": f"Scripted {secrets.token_hex(4)}",
            "provider": provider,
            "model": MODELS[provider],
            "baseUrl": self.url if provider == "anthropic" else f"{self.url}/v1",
            "apiKey": self.key or "",
            **fields,
        }

    def fields(self, provider="anthropic", **fields):
        """The same card, as keyword arguments for ModelCard."""
        card = self.card(provider)
        return {"base_url": card.pop("baseUrl"), "api_key": card.pop("apiKey"), **card, **fields}

    def reply(self, *reply):
        """Queue the steps of one reply. A plain string is a text block."""
        self._replies.append(reply)

    def respond(self, responder):
        """Whenever the queue is empty, play `responder(request)`: a step, a string or a list of them."""
        self._responder = responder

    def next_reply(self, request):
        try:
            reply = self._replies.popleft()
        except IndexError:
            reply = self._responder(request) if self._responder else steps.status(400, "No reply is scripted.")
        reply = reply if isinstance(reply, list | tuple) else [reply]
        return [steps.text(step) if isinstance(step, str) else step for step in reply]


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024
    block_on_close = False

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.connections = set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self.connection)
        with suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, *_):
        pass

    def do_GET(self):
        page = self.server.model.pages.get(urlsplit(self.path).path)
        self._send(steps.raw(json.dumps(page), content_type="application/json", code=404 if page is None else 200))

    def do_POST(self):
        model = self.server.model
        content = self.rfile.read(int(self.headers["content-length"]))
        api_class = APIS.get(urlsplit(self.path).path)
        if api_class is None:
            return self._send(steps.raw("404 page not found", content_type="text/plain", code=404))
        if model.key and (given := self.headers.get("authorization")) != f"Bearer {model.key}":
            return self._fail(api_class, steps.status(401, f"Incorrect API key provided: {given}"))
        if api_class is MessagesApi and len(content) > 32_000_000:
            model.rejections.append("Request exceeds the maximum size")
            return self._fail(api_class, steps.status(413, model.rejections[-1]))
        try:
            api = api_class(Received(api_class.provider, self._parse(content), self._lowercase_headers(), self.path))
            if refusal := model.fussy(api.request):
                model.refused.append(api.request)
                return self._play(api, [refusal])
            api.read()
        except (Rejected, LookupError, TypeError, ValueError) as error:
            model.rejections.append(f"{type(error).__name__}: {error}")
            return self._fail(api_class, steps.status(400, model.rejections[-1]))
        model.requests.append(api.request)
        try:
            return self._play(api, model.next_reply(api.request))
        except ConnectionError:
            api.request.abandoned.set()
            raise

    def _parse(self, content):
        if self.headers.get_content_type() != "application/json":
            raise Rejected("the body must be application/json")
        body = json.loads(content)
        # Raises for NaN and for half a surrogate pair, as the real APIs' parsers do.
        json.dumps(body, ensure_ascii=False, allow_nan=False).encode()
        return body

    def _lowercase_headers(self):
        return {name.lower(): value for name, value in self.headers.items()}

    def _play(self, api, reply):
        while reply and isinstance(reply[0], steps.Hold):
            self._hold(reply.pop(0))
        if reply and isinstance(reply[0], steps.Status):
            return self._fail(api, reply[0])
        if reply and isinstance(reply[0], steps.Raw):
            return self._send(reply[0])
        self._head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        self._emit(api.begin(self.server.model.usage))
        how = "end"
        for step in reply:
            if isinstance(step, steps.Hold):
                self._hold(step)
            elif isinstance(step, steps.Block):
                self._stream(api, step)
                self._emit(api.close(step, whole=True))
                how = "tool_calls" if step.kind == "tool_call" else how
            else:
                how = self._end_early(api, step)
                break
        if how == "drop":
            self.close_connection = True
            return None
        if how != "cut":
            self._emit(api.end(how, self.server.model.usage))
        return self.wfile.write(b"0\r\n\r\n")

    def _end_early(self, api, ending):
        if ending.unfinished:
            self._stream(api, ending.unfinished)
            if ending.how in ("max_tokens", "refusal"):
                self._emit(api.close(ending.unfinished, whole=False))
        return ending.how

    def _stream(self, api, block):
        self._emit(api.open(block))
        due = time.monotonic()
        for piece in block.pieces:
            if isinstance(piece, steps.Hold):
                self._hold(piece)
                due = time.monotonic()
                continue
            if (early := due - time.monotonic()) > 0:
                time.sleep(early)
            self._emit(api.write(block, piece))
            due += block.pace

    def _hold(self, hold):
        hold.reached.set()
        while not hold.released.wait(POLL_SECONDS):
            with suppress(BlockingIOError):
                if self.server.model.closed.is_set() or not self.connection.recv(
                    1, socket.MSG_PEEK | socket.MSG_DONTWAIT
                ):
                    raise ConnectionResetError

    def _emit(self, events):
        if content := "".join(map(_frame, events)).encode():
            self.wfile.write(b"%x\r\n%s\r\n" % (len(content), content))

    def _fail(self, api, failure):
        body = json.dumps(api.error(failure.code, failure.message or api.too_long, failure.kind))
        headers = {} if failure.retry_after is None else {"Retry-After": str(failure.retry_after)}
        self._send(steps.raw(body, content_type="application/json", code=failure.code, headers=headers))

    def _send(self, raw):
        content = raw.body.encode()
        length = len(content) + (raw.then != "end")
        self._head(raw.code, {"Content-Type": raw.content_type, "Content-Length": str(length), **raw.headers})
        self.wfile.write(content)
        if raw.then == "hang":
            self._hold(steps.hold())
        self.close_connection |= raw.then == "drop"

    def _head(self, code, headers):
        self.send_response(code)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()


def _frame(event):
    if isinstance(event, str):
        return f"data: {event}\n\n"
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n"
