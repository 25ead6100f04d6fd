import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from apps.accounts.authentication import user_key
from apps.accounts.models import Group, GroupMapping, Key, User
from apps.notifications.models import Delivery, Webhook
from tests.accounts.test_signin import choose_password
from tests.served import served


@pytest.fixture
def root(client, make_user):
    user = make_user("root", password="a long phrase", is_superuser=True)
    client.force_login(user)
    return user


def test_the_last_superuser_cannot_be_demoted_or_deleted(client, root):
    page = f"/admin/accounts/user/{root.pk}/"
    assert "last active superuser" in client.post(f"{page}change/", {"username": "root", "is_active": "on"}).text
    assert client.post(f"{page}delete/", {"post": "yes"}).status_code == 403
    client.post("/admin/accounts/user/", {"action": "delete_selected", "_selected_action": root.pk, "post": "yes"})
    assert User.objects.get().is_superuser


def test_editing_a_user_keeps_the_password_and_deleting_takes_their_keys(client, root, make_user, api_as):
    ada = make_user("ada", password="a long phrase")
    api_as(ada)
    client.post(f"/admin/accounts/user/{ada.pk}/change/", {"username": "ada", "email": "ada@example.com"})
    ada.refresh_from_db()
    assert (ada.email, ada.check_password("a long phrase")) == ("ada@example.com", True)
    client.post(f"/admin/accounts/user/{ada.pk}/delete/", {"post": "yes"})
    assert list(User.objects.all()) == [root]


def test_an_auditor_cannot_read_a_password_hash_by_page_or_filter(client, root, make_user):
    client.force_login(make_user(is_auditor=True))
    assert root.password not in client.get(f"/admin/accounts/user/{root.pk}/change/").text
    assert client.get("/admin/accounts/user/?password__startswith=m").status_code == 400


def test_a_group_page_sets_its_members(client, root, make_user):
    group = Group.objects.create(name="Finance")
    make_user(groups=[group])
    client.post(f"/admin/accounts/group/{group.pk}/change/", {"name": "Finance", "people": [root.pk]})
    assert list(group.members.all()) == [root]


def test_a_key_made_in_the_admin_is_shown_once_and_works(client, root):
    token = client.post("/admin/accounts/key/add/", {"name": "ci", "user": root.pk}).context["secret"]
    assert token not in client.get(f"/admin/accounts/key/{user_key(token).pk}/change/").text


def test_a_double_click_invites_once_and_the_link_that_is_shown_works(client, root):
    add = "/admin/accounts/user/add/"
    form = served(client.get(add)) | {"username": "new"}
    first, second = client.post(add, form), client.post(add, form)
    assert first.context["secret"] in second.text
    page = f"/admin/accounts/user/{User.objects.get(username='new').pk}/"
    button = {"csrfmiddlewaretoken": served(client.get(f"{page}change/"))["csrfmiddlewaretoken"]}
    first, second = (client.post(f"{page}password-link/", button) for _ in range(2))
    assert first.context["secret"] in second.text
    assert choose_password(first.context["secret"]) is not None


def test_a_double_click_makes_one_webhook_and_shows_its_secret(client, root):
    add = "/admin/notifications/webhook/add/"
    form = served(client.get(add)) | {"name": "chat", "url": "http://127.0.0.1/hook"}
    client.post(add, form)
    assert Webhook.objects.get().secret in client.post(add, form).text


def test_a_form_opened_earlier_does_not_reactivate_but_a_use_does_not_make_a_keys_form_stale(client, root, make_user):
    ada = make_user("ada")
    address = f"/admin/accounts/user/{ada.pk}/change/"
    form = served(client.get(address)) | {"email": "ada@example.com"}
    ada.is_active = False
    ada.save()
    assert (client.post(address, form).status_code, User.objects.get(pk=ada.pk).is_active) == (200, False)

    key = user_key(client.post("/admin/accounts/key/add/", {"name": "ci", "user": root.pk}).context["secret"])
    address = f"/admin/accounts/key/{key.pk}/change/"
    form = served(client.get(address)) | {"name": "renamed"}
    Key.objects.update(last_used_at=timezone.now())
    assert client.post(address, form).status_code == 302


@pytest.mark.parametrize("model", [User, Group, Key, GroupMapping, Webhook, Delivery])
def test_a_list_takes_no_more_queries_with_more_rows(client, root, make_user, api_as, model):
    def queries(number):
        group = Group.objects.create(name=f"g{number}")
        api_as(make_user(groups=[group]))
        GroupMapping.objects.create(provider_group="p", group=group)
        Delivery.objects.create(webhook=Webhook.objects.create(name=f"w{number}", url="http://127.0.0.1/"))
        with CaptureQueriesContext(connection) as captured:
            assert client.get(f"/admin/{model._meta.app_label}/{model._meta.model_name}/").status_code == 200
        return len(captured)

    counts = [queries(number) for number in range(3)]
    assert counts[1] == counts[2]
