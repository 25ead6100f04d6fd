"""JSON-RPC by hand, as curl would send it."""

import json
import socket
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

BOTH = {"Accept": "application/json, text/event-stream"}


def request(method, params=None, id=1):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params or {}}


def tool_call(name="bank__pay", arguments=None, id=1, **meta):
    params = {"name": name, "arguments": {"amount": 5} if arguments is None else arguments}
    return request("tools/call", params | ({"_meta": meta} if meta else {}), id)


def events(response):
    return [json.loads(line[5:]) for line in response.text.splitlines() if line.startswith("data:")]


class RpcClient:
    def __init__(self, http, url, token):
        self.http, self.url, self.token = http, url, token
        self.headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}

    def post(self, body, headers=None):
        content = body if isinstance(body, str | bytes) else json.dumps(body)
        return self.http.post(self.url, content=content, headers=self.headers | (headers or {}))

    def result(self, body, headers=None):
        response = self.post(body, headers)
        assert response.status_code == 200, response.text
        return response.json()["result"]

    def post_in_background(self, body, headers=None):
        executor = ThreadPoolExecutor(1)
        future = executor.submit(self.post, body, headers)
        executor.shutdown(wait=False)
        return future

    def post_on_socket(self, body, headers=None):
        """Returns the open socket, for a test to hang up on."""
        address, content = urlsplit(self.url), json.dumps(body)
        connection = socket.create_connection((address.hostname, address.port))
        lines = "".join(f"{name}: {value}\r\n" for name, value in (self.headers | (headers or {})).items())
        head = f"POST {address.path} HTTP/1.1\r\nHost: {address.netloc}\r\n{lines}"
        connection.sendall(f"{head}Content-Length: {len(content)}\r\n\r\n{content}".encode())
        return connection
