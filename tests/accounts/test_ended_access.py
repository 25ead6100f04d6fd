"""Deactivation ends what a person has under way, and reactivation brings none of it back."""

import pytest
from django.contrib.auth.base_user import AbstractBaseUser
from django.contrib.auth.tokens import PasswordResetTokenGenerator
from django.test import Client

from apps.accounts import actions, password_links
from apps.accounts.models import Key, User
from apps.accounts.signals import access_ended
from apps.core.errors import Conflict
from tests.accounts.test_signin import PASSWORD, choose_password, sign_in


@pytest.fixture
def ada(make_user):
    return make_user("ada", password=PASSWORD)


@pytest.fixture
def ended():
    names = []

    def note(user, **kwargs):
        names.append(user.username)

    access_ended.connect(note)
    yield names
    access_ended.disconnect(note)


@pytest.fixture(params=["form", "rest", "model"])
def set_active(request, client, make_user, api_as):
    root = make_user(is_superuser=True)
    client.force_login(root)

    def by_route(user, active):
        if request.param == "form":
            typed = {"username": user.username} | ({"is_active": "on"} if active else {})
            assert client.post(f"/admin/accounts/user/{user.pk}/change/", typed).status_code == 302
        elif request.param == "rest":
            assert api_as(root).patch(f"/api/user/{user.pk}", {"isActive": active}).status_code == 200
        else:
            User(pk=user.pk, is_active=active).save(update_fields=["is_active"])

    return by_route


def browser_of(user):
    browser = Client()
    browser.force_login(user)
    return browser


def test_cookies_links_and_keys_stay_dead_after_reactivation(ada, set_active, ended, api_as):
    browser, link, api = browser_of(ada), password_links.issue_password_link(ada), api_as(ada)
    set_active(ada, False)
    assert (len(ended), ada.keys.count()) == (1, 0)
    set_active(ada, True)
    assert browser.get("/me").status_code == 302
    assert api.get("/api/user/me").status_code == 401
    assert choose_password(link) is None

    assert sign_in().client.get("/me").status_code == 200
    assert (
        choose_password(password_links.issue_password_link(User.objects.get(pk=ada.pk))).get("/me").status_code == 200
    )


def test_other_edits_end_nothing(ada, set_active, ended):
    browser = browser_of(ada)
    set_active(ada, True)
    assert (ended, browser.get("/me").status_code) == ([], 200)


def test_a_copy_read_before_the_end_neither_revives_nor_starts_anything(ada):
    browser, link = browser_of(ada), password_links.issue_password_link(ada)
    User.objects.get().end_access()
    with pytest.raises(Conflict):
        ada.hold_access()
    ada.save()
    assert (browser.get("/me").status_code, choose_password(link)) == (302, None)


@pytest.mark.parametrize("delete", [User.delete, lambda user: User.objects.all().delete()], ids=["one", "many"])
def test_deletion_ends_access_first(ada, ended, delete):
    delete(ada)
    assert ended == ["ada"]


def test_someone_who_was_deactivated_already_is_covered_at_the_next_start_and_once(ada, ended, make_user, api_as):
    browser, api, colleague = browser_of(ada), api_as(ada), api_as(make_user())
    User.objects.filter(pk=ada.pk).update(is_active=False)
    actions.end_overlooked_access()
    actions.end_overlooked_access()
    assert (ended, api.get("/api/user/me").status_code) == (["ada"], 401)
    ada.save()
    assert (browser.get("/me").status_code, api.get("/api/user/me").status_code) == (302, 401)
    assert colleague.get("/api/user/me").status_code == 200


def test_reactivation_covers_a_deactivation_written_straight_to_the_database(ada):
    browser = browser_of(ada)
    User.objects.update(is_active=False)
    ada.save()
    assert browser.get("/me").status_code == 302


def test_cookies_and_links_from_before_the_upgrade_still_work(ada):
    class EarlierTokens(PasswordResetTokenGenerator):
        def _make_hash_value(self, user, timestamp):
            return f"{user.pk}|{user.password}|{user.is_active}|{user.link_issued_at.timestamp()}|{timestamp}"

    password_links.issue_password_link(ada)
    assert password_links.tokens.check_token(ada, EarlierTokens().make_token(ada))
    assert ada.get_session_auth_hash() == AbstractBaseUser.get_session_auth_hash(ada)


def test_a_deactivated_user_gets_no_key(make_user, api_as):
    gone = make_user(is_active=False)
    reply = api_as(make_user(is_superuser=True)).post("/api/key", {"name": "later", "userId": gone.pk})
    assert (reply.status_code, "deactivated" in reply.text) == (400, True)
    assert not Key.objects.filter(user=gone).exists()
