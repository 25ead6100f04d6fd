import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address

import httpx2
import pytest
from django.core.exceptions import ValidationError

from apps.core import loop
from apps.core.http import check_endpoint
from apps.core.net import outbound


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.path)
        target = self.path.partition("?to=")[2]
        self.send_response(302 if target else 200)
        self.send_header("Location", target)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        running.seen = []
        running.url = f"http://127.0.0.1:{running.server_port}"
        running.by_name = f"http://localhost:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def get(endpoint, url):
    async def request():
        async with outbound.async_client(endpoint, follow_redirects=True) as client:
            return await client.get(url)

    return loop.run(request())


@pytest.mark.parametrize(
    "address", ["169.254.10.1", "fe80::1", "::ffff:169.254.10.1", "64:ff9b::a9fe:a01", "2002:a9fe:a01::1"]
)
def test_link_local_addresses_are_refused_in_every_spelling(address):
    assert "link-local" in outbound.refusal(ip_address(address), own_host=True)


@pytest.mark.parametrize("address", ["127.0.0.1", "10.1.2.3", "100.64.0.1", "::1", "fd12::1", "::ffff:192.168.0.1"])
def test_private_addresses_are_allowed_only_for_the_servers_own_host(address):
    assert outbound.refusal(ip_address(address), own_host=True) is None
    assert "private address" in outbound.refusal(ip_address(address), own_host=False)


def test_public_addresses_are_allowed_for_any_host():
    assert outbound.refusal(ip_address("93.184.215.14"), own_host=False) is None


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("example.com/mcp", "starts with http"),
        ("file:///etc/hosts", "starts with http"),
        ("http://", "starts with http"),
        ("http://example.com/a b", "no spaces"),
        ("http://example.com/\0", "starts with http"),
        ("http://[::1", "starts with http"),
        ("http://example.com:99999", "port"),
        ("https://user:secret@example.com", "password"),
        ("http://169.254.10.1/", "link-local"),
        ("http://2851998209/", "link-local"),
        ("http://[fe80::1]:8000/", "link-local"),
    ],
)
def test_a_bad_endpoint_is_refused_with_its_cause(url, cause):
    with pytest.raises(ValidationError, match=cause):
        check_endpoint(url)


@pytest.mark.parametrize("url", ["http://localhost:11434/v1", " https://例え.example/mcp ", "http://my_service:80"])
def test_ordinary_endpoints_pass(url):
    assert check_endpoint(url) is None


def test_a_typed_private_host_is_reached_by_name_and_through_its_own_redirect(server):
    response = get(server.by_name, f"{server.by_name}/?to={server.by_name}/moved")
    assert (response.status_code, server.seen[-1]) == (200, "/moved")


def test_a_redirect_to_another_private_host_is_refused_before_anything_is_sent(server):
    with pytest.raises(outbound.AddressRefused, match="not its own host"):
        get(server.url, f"{server.url}/?to={server.by_name}/inside")
    assert "/inside" not in server.seen


def test_a_closed_port_is_an_ordinary_connection_error(server):
    server.shutdown()
    server.server_close()
    with pytest.raises(httpx2.ConnectError) as caught:
        get(server.url, server.url)
    assert not isinstance(caught.value, outbound.AddressRefused)


def test_the_environments_proxy_is_used_and_the_guard_still_holds(server, monkeypatch):
    monkeypatch.setenv("http_proxy", server.url)
    monkeypatch.setenv("no_proxy", "")
    # Only the proxy on loopback is connected to; the address in the request is reserved for documentation.
    endpoint = "http://192.0.2.1"
    assert get(endpoint, f"{endpoint}/mcp").status_code == 200
    with pytest.raises(outbound.AddressRefused):
        get(endpoint, f"{server.url}/inside")
    assert server.seen == [f"{endpoint}/mcp"]
