"""Setting budgets and reading them: REST, the pages and the configuration file."""

from decimal import Decimal

import pytest

from apps.accounts.models import Group
from apps.agents.models import Agent
from apps.audit.models import Change
from apps.manifests import exporter, format, reconciler, yamltext
from apps.manifests.errors import Invalid
from apps.providers.models import ModelCard
from apps.turns import money
from apps.turns.budgets.models import Budget
from apps.turns.models import DailyUsage
from tests.turns.budgets.conftest import spend

pytestmark = pytest.mark.django_db


@pytest.fixture
def team():
    return Group.objects.create(name="Team")


@pytest.fixture
def agent(team):
    card = ModelCard.objects.create(name="Local", provider="openai-compatible", model="m", base_url="http://127.0.0.1")
    agent = Agent.objects.create(name="Buyer", code="buyer", model=card)
    agent.groups.add(team)
    return agent


def apply(budgets, **options):
    return reconciler.apply(format.parse({"version": 1, "budgets": budgets}), {}, **options)


@pytest.mark.parametrize(
    ("amount", "text"),
    [("0E-8", "0.00"), ("0.00000042", "0.00000042"), ("0.5", "0.50"), ("9.99999", "9.999"), ("12345.678", "12,345.67")],
)
def test_small_amounts_keep_their_digits(amount, text):
    assert money.written(Decimal(amount)) == text


@pytest.mark.parametrize(
    ("change", "complaint"),
    [
        ({"amount": 0}, "0.000001"),
        ({"amount": "NaN"}, "Give a number such as"),
        ({"amount": "$50"}, "currency sign"),
        ({"amount": 1e15}, "digits"),
        ({"period": "week"}, "not a valid choice"),
        ({"groupId": None}, "exactly one"),
        ({"period": "month"}, "exists already"),
    ],
)
def test_a_bad_budget_is_refused_with_its_cause(api_as, make_user, team, change, complaint):
    Budget.objects.create(group=team, period="month", amount=1)
    body = {"amount": 5, "period": "day", "groupId": team.pk} | change
    refused = api_as(make_user(is_operator=True)).post("/api/budget", body, format="json")
    assert (refused.status_code, complaint in refused.text) == (400, True), refused.text


def test_a_member_sees_only_the_budgets_that_cover_them(api_as, make_user, client, team, agent):
    member = make_user()
    team.members.add(member)
    theirs = [{"user": member}, {"group": team}, {"agent": agent}]
    others = [{"user": make_user("x-user")}, {"group": Group.objects.create(name="x-group")}]
    others.append({"agent": Agent.objects.create(name="x-agent", code="x")})
    ids = [Budget.objects.create(period="day", amount="0.004", **holder).pk for holder in theirs + others]
    spend("0.0012", member, agent)
    listed = api_as(member).get("/api/budget").json()["items"]
    assert [(each["id"], each["spent"]) for each in listed] == [(pk, 0.0012) for pk in ids[:3]]
    client.force_login(member)
    page = client.get("/me").text
    assert (page.count("0.0012 of 0.004"), page.count("The daily budget")) == (3, 3)


def test_an_operator_cannot_lift_a_budget_that_binds_them(api_as, make_user, client, team):
    operator, colleague = make_user(is_operator=True), make_user(is_operator=True)
    team.members.add(operator)
    budget = Budget.objects.create(group=team, period="day", amount=1)
    path = f"/api/budget/{budget.pk}"
    for change in ({"amount": 9}, {"groupId": None, "userId": colleague.pk}):
        assert api_as(operator).patch(path, change, format="json").status_code == 403
    assert api_as(operator).delete(path).status_code == 403
    client.force_login(operator)
    assert client.post(f"/admin/budgets/budget/{budget.pk}/delete/", {"post": "yes"}).status_code == 403
    for listed in ([], [{"group": "Team", "period": "day", "amount": 9}]):
        with pytest.raises(Invalid, match="your own budget"):
            apply(listed, user=operator, prune=True)
    assert api_as(colleague).patch(path, {"amount": 9}, format="json").json()["amount"] == 9
    assert Change.objects.get_for_object(budget).latest("pk").actor == colleague


def test_the_admin_shows_spend_against_budget_and_warns_of_a_model_without_a_price(client, make_user, team, agent):
    admin = make_user(is_superuser=True)
    client.force_login(admin)
    assert "no known price" in client.get("/admin/budgets/budget/add/").text
    assert client.post("/admin/budgets/budget/add/", {"amount": 10, "period": "day", "agent": agent.pk}).url
    Budget.objects.create(group=team, period="day", amount=10)
    spend(8, admin, Agent.objects.create(name="Helper", code="helper"))
    DailyUsage.objects.update(agents_above=[0, agent.pk])
    home = client.get("/admin/").text
    assert ("1 budget is nearly or all used" in home, "1 model under a budget has no price" in home) == (True, True)
    nearly = client.get("/admin/budgets/budget/?spent=nearly").text
    assert ("8.00 of 10.00" in nearly, "0.00 of 10.00" in nearly) == (True, False)
    usage = client.get("/admin/turns/dailyusage/").text
    assert ("8.00 of 10.00" in usage, "Helper, asked by Buyer" in usage) == (True, True)


def test_the_question_before_deleting_a_budget_leaves_out_its_notices(client, make_user, team):
    budget = Budget.objects.create(group=team, period="day", amount=1)
    budget.notices.create(first_day="2027-01-04", user_id=0)
    client.force_login(make_user(is_operator=True))
    path = f"/admin/budgets/budget/{budget.pk}/delete/"
    assert "Notice" not in client.get(path).text
    assert (client.post(path, {"post": "yes"}).status_code, Budget.objects.count()) == (302, 0)


def test_a_form_that_names_nobody_comes_back_and_a_budget_goes_with_its_holder(client, make_user, team):
    path = f"/admin/budgets/budget/{Budget.objects.create(group=team, period='day', amount=1).pk}/change/"
    client.force_login(make_user(is_superuser=True))
    assert client.post(path, {"amount": 2, "period": "day"}).context["errors"]
    team.delete()
    assert not Budget.objects.exists()


def test_the_form_lets_a_comma_be_typed_and_refuses_it(client, make_user, team):
    client.force_login(make_user(is_superuser=True))
    page = client.post("/admin/budgets/budget/add/", {"amount": "12,50", "period": "day", "group": team.pk}).text
    assert '<input type="text" name="amount" value="12,50"' in page
    assert ("without commas" in page, Budget.objects.count()) == (True, 0)


@pytest.mark.parametrize("amount", ["0.000001", "999999999.999999"])
def test_an_exported_amount_is_read_back_exactly(team, amount):
    Budget.objects.create(group=team, period="day", amount=amount)
    written = yamltext.Document(exporter.export().encode()).data
    assert format.parse(written).budgets[0].amount == Decimal(amount)


def test_the_file_sets_exports_and_prunes_budgets(make_user, team, agent):
    make_user("ada")
    listed = [
        {"agent": "buyer", "period": "day", "amount": 0.1},
        {"group": "Team", "period": "month", "amount": 200},
        {"user": "ada", "period": "day", "amount": 5},
    ]
    assert apply(listed).notes == [
        "Budgets refuse these models until they have an inputPrice and an outputPrice: Local."
    ]
    assert (exporter.configuration()["budgets"], apply(listed).changes) == (listed, [])
    changes = apply([listed[0] | {"amount": 2}, listed[1]], prune=True).changes
    assert [(each.sign, each.entry) for each in changes] == [
        ("~", "budgets.agent.buyer.day"),
        ("-", "budgets.user.ada.day"),
    ]
    mistakes = {
        "listed twice": [listed[0], listed[0]],
        "no user “eve”": [listed[2] | {"user": "eve"}],
        "exactly one": [listed[2] | {"group": "Team"}],
        "more than 0": [listed[0] | {"amount": 0}],
    }
    for complaint, budgets in mistakes.items():
        with pytest.raises(Invalid, match=complaint):
            apply(budgets)
