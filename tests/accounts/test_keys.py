"""When keys were used, when they lapse, and what they may hand out."""

from datetime import timedelta

import pytest
from django.db import connection
from django.utils import timezone

from apps.accounts import key_usage
from apps.accounts.actions import issue_key
from apps.accounts.models import Key, User
from apps.gateway.snapshot import VERSION_SQL
from tests.accounts.test_people_api import bearer
from tests.harness.waiting import wait_for


def in_days(days):
    return timezone.now() + timedelta(days=days)


def key_of(user, **fields):
    key = Key(name="test", user=user, **fields)
    return key, bearer(issue_key(key))


def versions():
    with connection.cursor() as cursor:
        cursor.execute(VERSION_SQL)
        return cursor.fetchone()


@pytest.fixture(params=["limited", "expiring", "lapsing"])
def bounded(request, make_user):
    """A superuser's key that has less than its user."""
    root = make_user(is_superuser=True, sso_subject="issuer 1" if request.param == "lapsing" else "")
    bounds = {"limited": {"calls_per_minute": 3}, "expiring": {"expires_at": in_days(1)}, "lapsing": {}}
    return key_of(root, **bounds[request.param])


@pytest.mark.parametrize("is_superuser", [False, True])
def test_a_limited_key_makes_no_keys_not_even_equally_limited_ones(make_user, is_superuser):
    key, api = key_of(make_user(is_superuser=is_superuser), calls_per_minute=3)
    for wanted in ({}, {"callsPerMinute": None}, {"callsPerMinute": 3}, {"userId": make_user().pk}):
        assert api.post("/api/key", {"name": "more"} | wanted).status_code == 403
    assert "cannot make keys" in api.post("/api/key", {"name": "more"}).text
    assert list(Key.objects.all()) == [key]


def test_a_bounded_key_loosens_no_key_but_may_tighten_one(bounded, make_user):
    key, api = bounded
    other, _ = key_of(make_user(), calls_per_minute=5, expires_at=in_days(2))
    for looser in ({"callsPerMinute": None}, {"callsPerMinute": 6}, {"expiresAt": None}, {"expiresAt": in_days(3)}):
        assert api.patch(f"/api/key/{other.pk}", looser).status_code == 403
    assert api.patch(f"/api/key/{key.pk}", {"callsPerMinute": 10**6}).status_code == 403
    assert api.post("/api/key", {"name": "eager", "callsPerMinute": 10**6}).status_code == 403
    api.patch(f"/api/key/{key.pk}", {"callsPerMinute": None, "expiresAt": None})
    assert Key.objects.values_list("calls_per_minute", "expires_at").get(pk=key.pk) == (
        key.calls_per_minute,
        key.expires_at,
    )
    tighter = {"name": "renamed", "callsPerMinute": 4, "expiresAt": in_days(1)}
    assert api.patch(f"/api/key/{other.pk}", tighter).status_code == 200


def test_a_bounded_key_obtains_no_password(bounded):
    key, api = bounded
    assert api.patch(f"/api/user/{key.user_id}", {"password": "a long phrase"}).status_code == 403
    assert api.post(f"/api/user/{key.user_id}/password-link").status_code == 403
    assert api.post("/api/user", {"username": "double", "password": "a long phrase"}).status_code == 403
    assert api.post("/api/user", {"username": "colleague"}).status_code == 201
    assert not any(user.has_usable_password() or user.link_issued_at for user in User.objects.all())


def test_an_owner_cannot_lift_a_limit_by_another_key_or_in_a_browser(make_user, api_as, client):
    owner = make_user(is_operator=True, is_auditor=True)
    key, _ = key_of(owner, calls_per_minute=3)
    client.force_login(owner)
    lifted = {"name": "test", "callsPerMinute": None}
    assert api_as(owner).patch(f"/api/key/{key.pk}", lifted).status_code == 403
    assert client.put(f"/api/key/{key.pk}", lifted, content_type="application/json").status_code == 403
    assert client.post(f"/admin/accounts/key/{key.pk}/change/", {"name": "test"}).status_code == 403


def test_a_key_for_someone_else_ends_when_its_maker_would_lapse(make_user):
    root = make_user(is_superuser=True, sso_subject="issuer 1")
    _, api = key_of(root)
    for_other = api.post("/api/key", {"name": "borrowed", "userId": make_user().pk}).json()
    own = api.post("/api/key", {"name": "own"}).json()
    assert (own["expiresAt"], for_other["lapsesAt"]) == (None, None)
    assert for_other["expiresAt"] == own["lapsesAt"] is not None


def test_keys_lapse_without_a_sign_in_and_come_back_with_one(make_user, client, settings):
    ada = make_user(sso_subject="issuer 1", is_auditor=True)
    (key, api), (local, _) = key_of(ada), key_of(make_user())
    client.force_login(ada)
    assert "Your keys lapse on" in client.get("/me").text
    User.objects.update(last_login=in_days(-31))
    refused = api.get("/api/user/me")
    assert (refused.status_code, "Sign in to Interlock" in refused.text) == (401, True)
    assert list(Key.objects.valid()) == [local]
    lapses = dict(Key.objects.with_lapse().values_list("pk", "lapses_at"))
    assert lapses == {key.pk: User.objects.get(pk=ada.pk).keys_lapse_at, local.pk: None}
    for page in ("/me", "/admin/accounts/key/", f"/admin/accounts/key/{key.pk}/change/"):
        assert "Lapsed" in client.get(page).text

    settings.INTERLOCK_OIDC_KEY_DAYS = 0
    assert (api.get("/api/user/me").status_code, Key.objects.valid().count()) == (200, 2)
    settings.INTERLOCK_OIDC_KEY_DAYS = 30
    client.force_login(ada)
    assert (api.get("/api/user/me").status_code, Key.objects.valid().count()) == (200, 2)


@pytest.mark.django_db(transaction=True)
def test_a_sign_in_makes_the_gateway_read_keys_only_and_only_if_they_can_lapse(make_user, client):
    local, ada = make_user(), make_user(sso_subject="issuer 1")
    before = versions()
    client.force_login(local)
    assert versions() == before
    client.force_login(ada)
    assert [now == then for now, then in zip(versions(), before, strict=True)] == [False, True]


@pytest.mark.django_db(transaction=True)
def test_a_use_is_noted_once_a_minute_and_moves_no_version(make_user, client):
    user = make_user(is_auditor=True)
    (key, api), (later, _) = key_of(user), key_of(user)
    client.force_login(user)
    assert client.get(f"/api/key/{key.pk}").json()["lastUsedAt"] is None
    before = versions()
    first = wait_for(lambda: api.get(f"/api/key/{key.pk}").json()["lastUsedAt"], what="the note")
    api.get("/api/user/me")
    # Notes are written in order, so any second one for `key` is there by the time that this one is.
    key_usage.note_use(later.pk)
    wait_for(Key.objects.filter(pk=later.pk, last_used_at__isnull=False).exists, what="the later note")
    assert (client.get(f"/api/key/{key.pk}").json()["lastUsedAt"], versions()) == (first, before)
    assert client.get("/me").text.count("last used") == 2
    assert "No use seen" not in client.get("/admin/accounts/key/?o=6").text
