"""A user's steps to connect their own account to a server."""

import httpx2
from django.test import Client

from apps.core import loop
from apps.servers import tool_call
from apps.servers.target import ServerTarget


def browser_of(user):
    client = Client()
    client.force_login(user)
    return client


def consent(client, server, account):
    """Follows the Connect link as far as the issuer's redirect back."""
    return httpx2.post(client.post(f"/connect/{server.pk}").url, data={"account": account}).headers["location"]


def sign_in(user, server):
    client = browser_of(user)
    page = client.get(consent(client, server, user.username), follow=True)
    assert "is connected" in page.text, page.text


def link_for(user, server):
    return loop.run(tool_call.sign_in_url(ServerTarget.of(server), user.pk))
