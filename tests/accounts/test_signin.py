from datetime import datetime, timedelta
from urllib.parse import urlsplit

import pytest
from axes.models import AccessAttempt
from django.db.models import F
from django.test import Client

from apps.accounts import password_links
from apps.accounts.attempt_addresses import client_address
from apps.accounts.models import User

PASSWORD = "a long phrase"


def sign_in(username="ada", password=PASSWORD, *, came_from="198.51.100.1", **fields):
    """Through a reverse proxy on loopback. The addresses are only header text."""
    form = {"username": username, "password": password, **fields}
    return Client().post("/login", form, headers={"X-Forwarded-For": came_from})


def choose_password(link, password=PASSWORD):
    client = Client()
    page = client.get(urlsplit(link).path, follow=True)
    if not page.context["validlink"]:
        return None
    client.post(page.request["PATH_INFO"], {"new_password1": password, "new_password2": password})
    return client


@pytest.fixture
def ada(make_user):
    return make_user("ada", password=PASSWORD)


def test_people_without_a_role_sign_in_and_out(ada, client):
    assert client.post("/login", {"username": "ada", "password": PASSWORD}).url == "/chat"
    assert client.get("/me").status_code == 200
    assert client.get("/admin/", follow=True).status_code == 403
    client.post("/logout")
    assert client.get("/me").url == "/login?next=/me"


def test_sign_in_never_forwards_to_another_site(ada):
    assert sign_in(next="https://elsewhere.example/").url == "/chat"


def test_five_failures_lock_only_that_name_from_that_address_for_a_while(ada, make_user):
    make_user("bob", password=PASSWORD)
    assert [sign_in(password="wrong").status_code for _ in range(5)] == [200, 200, 200, 200, 429]
    locked = sign_in(" ada ")
    assert (locked.status_code, locked["Retry-After"]) == (429, "900")
    assert sign_in(came_from="203.0.113.9, 198.51.100.1").status_code == 429
    assert sign_in(came_from="198.51.100.2").status_code == 302
    assert sign_in("bob").status_code == 302
    assert "wrong" not in str(list(AccessAttempt.objects.values()))
    AccessAttempt.objects.update(attempt_time=F("attempt_time") - timedelta(minutes=16))
    assert sign_in().status_code == 302


@pytest.mark.parametrize(
    ("peer", "forwarded", "client"),
    [
        ("198.51.100.1", "203.0.113.9", "198.51.100.1"),
        ("127.0.0.1", "203.0.113.9, 198.51.100.1", "198.51.100.1"),
        ("::ffff:127.0.0.1", "198.51.100.1, 127.0.0.1", "198.51.100.1"),
        ("127.0.0.1", "nonsense", "127.0.0.1"),
        ("2001:db8:1:2:3::4", "", "2001:db8:1:2::"),
    ],
)
def test_only_our_own_proxies_are_believed_about_the_client(rf, peer, forwarded, client):
    assert client_address(rf.get("/", REMOTE_ADDR=peer, HTTP_X_FORWARDED_FOR=forwarded)) == client


@pytest.mark.parametrize("username", ["a\0b", "x" * 400, ""])
def test_odd_usernames_are_just_refused(db, username):
    assert sign_in(username).status_code == 200


def test_an_invitation_made_in_the_admin_works_once(client, make_user):
    client.force_login(make_user(is_superuser=True))
    page = client.post("/admin/accounts/user/add/", {"username": "new", "is_active": "on", "is_approver": "on"})
    link = page.context["secret"]
    assert choose_password(link).get("/api/user/me").json()["roles"] == ["Approver"]
    assert choose_password(link, "another phrase") is None
    assert User.objects.get(username="new").check_password(PASSWORD)


def test_a_reset_signs_other_browsers_out_and_lifts_a_lock(ada, client, make_user, api_as):
    client.force_login(ada)
    for _ in range(5):
        sign_in(password="wrong")
    link = api_as(make_user(is_superuser=True)).post(f"/api/user/{ada.pk}/password-link").json()["link"]
    choose_password(link, "another phrase")
    assert client.get("/me").status_code == 302
    assert sign_in(password="another phrase").status_code == 302


def test_a_link_dies_with_a_newer_one_with_age_and_with_deactivation(ada, monkeypatch):
    older, newer = password_links.issue_password_link(ada), password_links.issue_password_link(ada)
    assert choose_password(older) is None
    with monkeypatch.context() as later:
        later.setattr(password_links.tokens, "_now", lambda: datetime.now() + timedelta(days=3, minutes=1))
        assert choose_password(newer) is None
    User.objects.update(is_active=False)
    assert choose_password(newer) is None
    assert choose_password("/password/%00/x") is None
