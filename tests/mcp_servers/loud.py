"""A server that says too much, on any transport: `python loud.py stdio`, or `python loud.py http` to print a port.

Its one tool `say` sends `times` of some `noise` (without end if absent), and then a result of `size` characters or of
`values` empty objects. With `afterwards` the noise follows the result, on the connection's own stream.
"""

import gzip
import itertools
import json
import queue
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

BATCH = 100


def message(**fields):
    return json.dumps({"jsonrpc": "2.0", **fields}).encode()


def noise(request, frame):
    arguments = request["params"]["arguments"]
    token = request["params"].get("_meta", {}).get("progressToken", 0)
    make = {
        "logs": lambda n: frame(message(method="notifications/message", params={"level": "info", "data": "x" * 80})),
        "progress": lambda n: frame(
            message(method="notifications/progress", params={"progressToken": token, "progress": n})
        ),
        "pings": lambda n: frame(message(id=f"ping-{n}", method="ping")),
        "garbage": lambda n: frame(b"{garbage"),
        "blanks": lambda n: b"\n" * 100,
        "line": lambda n: b"x" * 10_000,
        "stderr": lambda n: b"x" * sys.stderr.write("x" * 10_000) * 0,
    }.get(arguments.get("noise"))
    numbers = itertools.islice(itertools.count(1), arguments.get("times") if make else 0)
    while batch := list(itertools.islice(numbers, BATCH)):
        yield b"".join(map(make, batch))


def result(request):
    match request["method"], request.get("params", {}).get("arguments", {}):
        case "initialize", _:
            about = {"name": "loud", "version": "1"}
            answer = {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": about}
        case "tools/list", _:
            answer = {"tools": [{"name": "say", "inputSchema": {"type": "object"}}]}
        case "tools/call", {"values": count}:
            answer = {"content": [], "structuredContent": {"values": [{}] * count}}
        case "tools/call", arguments:
            answer = {"content": [{"type": "text", "text": arguments.get("text", "x") * arguments.get("size", 1)}]}
        case _:
            return message(id=request["id"], error={"code": -32601, "message": "Method not found"})
    return message(id=request["id"], result=answer)


def reply(request, frame, later):
    arguments = request.get("params", {}).get("arguments", {})
    if arguments.get("afterwards"):
        later.put(noise(request, frame))
    elif arguments:
        yield from noise(request, frame)
    yield frame(result(request))


def is_request(incoming):
    return "id" in incoming and "method" in incoming


def event(data):
    return b"event: message\r\ndata: " + data + b"\r\n\r\n"


class Handler(BaseHTTPRequestHandler):
    """Streamable HTTP at /mcp and SSE at /sse."""

    streams = {}
    sessions = itertools.count(1)

    def do_GET(self):
        if self.path == "/sse":
            session = str(next(self.sessions))
            self.stream_of(session).put([f"event: endpoint\ndata: /messages/{session}\n\n".encode()])
        else:
            session = self.headers["mcp-session-id"]
        self.answer(200, itertools.chain.from_iterable(iter(self.stream_of(session).get, None)))

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["content-length"])))
        arguments = request.get("params", {}).get("arguments", {})
        if not is_request(request):
            self.answer(202, [])
        elif self.path != "/mcp":
            stream = self.stream_of(self.path.rpartition("/")[2])
            stream.put(reply(request, event, stream))
            self.answer(202, itertools.repeat(b"x" * 100_000) if arguments.get("endless_receipt") else [])
        elif arguments.get("gzip"):
            self.answer(200, [gzip.compress(result(request), 1)], "application/json", {"Content-Encoding": "gzip"})
        else:
            session = self.headers["mcp-session-id"] or str(next(self.sessions))
            self.answer(200, reply(request, event, self.stream_of(session)), headers={"Mcp-Session-Id": session})

    def stream_of(self, session):
        return self.streams.setdefault(session, queue.SimpleQueue())

    def answer(self, status, chunks, content_type="text/event-stream", headers=None):
        with suppress(OSError):
            self.send_response(status)
            for name, value in {"Content-Type": content_type, **(headers or {})}.items():
                self.send_header(name, value)
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)

    def log_message(self, *args):
        pass


class Server(ThreadingHTTPServer):
    request_queue_size = 256


def serve_stdio():
    output = queue.SimpleQueue()

    def write():
        for chunk in itertools.chain.from_iterable(iter(output.get, None)):
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()

    threading.Thread(target=write, daemon=True).start()
    for request in filter(is_request, map(json.loads, sys.stdin)):
        output.put(reply(request, lambda data: data + b"\n", output))


if __name__ == "__main__":
    if sys.argv[1] == "stdio":
        serve_stdio()
    else:
        server = Server(("127.0.0.1", 0), Handler)
        print(server.server_port, flush=True)
        server.serve_forever()
