"""What every admin form promises: no stale save, and nothing typed is lost."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
from django.contrib import admin
from django.contrib.postgres.fields import ArrayField
from django.db import connection, models, transaction
from django.test import Client
from django.urls import reverse
from django.utils import timezone
from unfold.admin import TabularInline

from apps.accounts.actions import issue_key
from apps.accounts.models import Group, GroupMapping, Key, User
from apps.agents import actions
from apps.agents.models import Agent, ServerBinding
from apps.automations.models import Automation
from apps.core.admin import ModelAdmin
from apps.core.fields import secret_fields
from apps.core.signals import starting
from apps.knowledge.models import KnowledgeBase
from apps.notifications.models import Webhook
from apps.providers.models import ModelCard
from apps.turns.budgets.models import Budget
from tests.agents.support import bindings, make_agent, make_server
from tests.locks import waiting_for_a_lock
from tests.served import served

REFUSAL = "Nothing was saved, because this was changed after you opened it."


@pytest.fixture
def root(client, make_user):
    user = make_user("root", is_superuser=True)
    client.force_login(user)
    return user


@pytest.fixture
def card(db):
    return ModelCard.objects.create(name="Claude", provider="anthropic", model="m", api_key="old-key")


def page_of(row):
    return reverse(f"admin:{row._meta.app_label}_{row._meta.model_name}_change", args=[row.pk])


def another_value(field, value):
    if field.is_relation:
        return field.related_model.objects.exclude(pk=value.pk if value else 0).first()
    if field.choices:
        return next(key for key, _ in field.flatchoices if key != value)
    match field:
        case models.BooleanField():
            return not value
        case models.JSONField() | ArrayField():
            return [*value, "more"] if isinstance(value, list) else {**(value or {}), "more": "1"}
        case models.DateTimeField():
            return timezone.now() + timedelta(days=9)
        case models.IntegerField() | models.DecimalField():
            return (value or 0) + 1
    return f"{value}x"


def test_every_field_of_every_form_is_guarded_and_no_other_column_is(client, root, card, make_user, rf):
    starting.send(None)
    group = Group.objects.create(name="Finance")
    Group.objects.create(name="Other")
    issue_key(Key(name="ci", user=make_user(), expires_at=timezone.now() + timedelta(days=1)))
    GroupMapping.objects.create(provider_group="finance", group=group)
    Webhook.objects.create(name="Slack", url="http://127.0.0.1:1/hook", secret="s" * 32)
    KnowledgeBase.objects.create(name="Handbook").documents.create(name="a.md")
    make_server("files", "read")
    Automation.objects.create(name="Nightly", user=root, agent=Agent.objects.first(), message="Check.", cron="@daily")
    Budget.objects.create(group=group, amount=200, period="month")
    request = rf.get("/")
    request.user = root

    guarded = set()
    for model, model_admin in admin.site._registry.items():
        assert isinstance(model_admin, ModelAdmin), model
        if not model_admin.has_change_permission(request):
            continue
        row = model._base_manager.order_by("pk").last()
        assert row, f"Make a {model.__name__} above."
        if not model_admin.has_change_permission(request, row):
            continue
        address, stored = page_of(row), model._base_manager.filter(pk=row.pk)
        page = client.get(address)
        opened, shown = served(page), page.context["adminform"].form.fields
        del opened["csrfmiddlewaretoken"]
        for field in [*model._meta.fields, *model._meta.many_to_many]:
            if field.name not in [*shown, *secret_fields(model)]:
                continue
            with transaction.atomic():
                if field.many_to_many:
                    chosen = getattr(row, field.name)
                    chosen.set(field.related_model.objects.exclude(pk__in=list(chosen.values_list("pk", flat=True))))
                elif (value := another_value(field, getattr(row, field.name))) is None and not field.null:
                    continue
                else:
                    stored.update(**{field.name: value})
                before, response = stored.values().get(), client.post(address, opened)
                # A server that became built-in, say, has no form any more.
                assert response.status_code == 403 or REFUSAL in response.text, (model, field)
                assert stored.values().get() == before, (model, field)
                transaction.set_rollback(True)
            guarded.add(f"{model.__name__}.{field.name}")

        clocks = [f.name for f in model._meta.fields if isinstance(f, models.DateTimeField) and f.name not in shown]
        stored.update(**dict.fromkeys(clocks, timezone.now()))
        response = client.post(address, opened)
        assert response.status_code == 302, (model, response.context["errors"])
    assert {"Agent.calls_per_minute", "Agent.groups", "McpServer.env_vars", "Key.expires_at", "Tool.enabled"} <= guarded


def test_a_stale_form_keeps_what_was_typed_and_takes_in_what_others_changed(client, root, api_as):
    finance, sales, legal = (Group.objects.create(name=name) for name in ("Finance", "Sales", "Legal"))
    agent = make_agent(calls_per_minute=1000, instruction="One.\nTwo.")
    agent.groups.set([finance, sales])
    opened = served(client.get(page_of(agent)))
    changes = {"callsPerMinute": 200, "groupIds": [sales.pk], "maxSteps": 5, "instruction": "<b>New</b>"}
    api_as(root).patch(f"/api/agent/{agent.pk}", changes)

    typed = {"description": "Typed.", "max_steps": 9, "groups": [finance.pk, sales.pk, legal.pk]}
    refused = client.post(page_of(agent), opened | typed)
    said = {
        change.label: (change.now, change.is_contested)
        for change in refused.context["adminform"].form.changes_meanwhile
    }
    assert said == {
        "Instruction": ("<b>New</b>", False),
        "Shared with": ("Removed: Finance.", False),
        "Most steps in a turn": ("5", True),
        "Calls per minute": ("200", False),
    }
    assert "Removed: Finance." in refused.text
    assert "<b>New" not in refused.text
    assert Agent.objects.get(pk=agent.pk).description == ""

    assert client.post(page_of(agent), served(refused)).status_code == 302
    agent.refresh_from_db()
    assert (agent.description, agent.max_steps, agent.calls_per_minute) == ("Typed.", 9, 200)
    assert (agent.instruction, set(agent.groups.all())) == ("<b>New</b>", {sales, legal})


def test_fields_that_are_no_columns_are_guarded_too(client, root):
    agent, server, group = make_agent(), make_server("files", "read"), Group.objects.create(name="Finance")
    actions.set_servers(agent, [server])
    root.groups.add(group)
    opened = {row: served(client.get(page_of(row))) for row in (agent, group)}
    actions.set_servers(agent, [])
    root.groups.clear()
    for row, form in opened.items():
        refused = client.post(page_of(row), form)
        assert REFUSAL in refused.text
        assert client.post(page_of(row), served(refused)).status_code == 302
    assert (bindings(agent), group.members.count()) == ({}, 0)


def test_an_inline_is_guarded(client, root, monkeypatch):
    class Bindings(TabularInline):
        model, fields, extra = ServerBinding, ["mode"], 0

    monkeypatch.setattr(admin.site.get_model_admin(Agent), "inlines", [Bindings])
    agent = make_agent()
    actions.set_servers(agent, [make_server("files", "read")])
    opened = served(client.get(page_of(agent)))
    agent.server_bindings.update(mode="selected")
    refused = client.post(page_of(agent), opened)
    assert REFUSAL in refused.text
    assert agent.server_bindings.get().mode == "selected"
    assert client.post(page_of(agent), served(refused)).status_code == 302


def test_a_change_that_agrees_with_the_form_is_no_conflict_but_another_forms_snapshot_is(client, root):
    agent, other = make_agent(), Agent.objects.create(name="Other", code="other")
    opened = served(client.get(page_of(agent)))
    Agent.objects.update(max_steps=5)
    assert client.post(page_of(agent), opened | {"max_steps": 5}).status_code == 302
    assert REFUSAL in client.post(page_of(other), opened | {"code": "other"}).text


def test_the_form_of_something_deleted_meanwhile_comes_back_as_that_of_a_new_one(client, root, card):
    address = page_of(card)
    opened = served(client.get(address))
    card.delete()
    refused = client.post(address, opened | {"name": "Typed", "api_key": "new-key"})
    assert "this was deleted after you opened it" in refused.text
    assert not ModelCard.objects.exists()
    assert client.post(address, served(refused)).status_code == 302
    assert ModelCard.objects.values_list("name", "api_key").get() == ("Typed", "new-key")


def test_of_two_saves_at_once_the_second_is_refused(transactional_db, client, root):
    agent = make_agent(calls_per_minute=1000)
    opened, browser = served(client.get(page_of(agent))), Client()
    browser.force_login(root)

    def save_too():
        try:
            return browser.post(page_of(agent), opened | {"description": "Mine."})
        finally:
            connection.close()

    with ThreadPoolExecutor() as pool, transaction.atomic():
        assert client.post(page_of(agent), opened | {"calls_per_minute": 200}).status_code == 302
        waiting_for_a_lock(second := pool.submit(save_too))
    assert REFUSAL in second.result().text
    assert Agent.objects.get(pk=agent.pk).calls_per_minute == 200


def test_a_typed_key_outlasts_errors_and_a_stale_refusal_without_being_shown(client, root, card):
    page = client.post(page_of(card), served(client.get(page_of(card))) | {"api_key": "new-key", "max_tokens": 1})
    ModelCard.objects.update(model="m2")
    for correction in ({"max_tokens": 100}, {}):
        assert page.status_code == 200
        assert "What you typed is kept" in page.text
        assert not any(text in page.text for text in ("Saved. Leave empty", "new-key", "old-key"))
        page = client.post(page_of(card), served(page) | correction)
    card.refresh_from_db()
    assert (card.api_key, card.max_tokens, card.model) == ("new-key", 100, "m2")


def test_a_key_that_is_itself_wrong_is_asked_for_again(client, root, card):
    page = client.post(page_of(card), served(client.get(page_of(card))) | {"api_key": "clé"})
    assert "Not accepted. Type it again." in page.text
    assert "_typed_secrets" not in served(page)


def test_a_kept_key_does_not_outvote_a_later_wish_to_remove_the_key(client, root, card):
    page = client.post(page_of(card), served(client.get(page_of(card))) | {"api_key": "new-key", "max_tokens": 1})
    page = client.post(page_of(card), served(page) | {"max_tokens": 100, "remove_key": "on"})
    assert "Either type a new key or remove" in page.text
    client.post(page_of(card), served(page))
    assert ModelCard.objects.get().api_key == ""


def test_a_password_typed_into_an_add_form_is_kept_for_that_person_and_form_alone(client, root, card, make_user):
    add = "/admin/accounts/user/add/"
    again = served(client.post(add, {"username": "root", "new_password": "a long phrase"})) | {"username": "ada"}
    other = Client()
    other.force_login(make_user(is_superuser=True))
    assert "Type them again" in other.post(add, again).text
    elsewhere = served(client.get(page_of(card))) | {"_typed_secrets": again["_typed_secrets"]}
    assert "Type them again" in client.post(page_of(card), elsewhere).text
    assert client.post(add, again).status_code == 302
    assert User.objects.get(username="ada").check_password("a long phrase")
