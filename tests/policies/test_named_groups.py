import pytest

from apps.accounts.models import Group, User
from apps.policies.language.group_names import WouldChange, depends_on, renamed
from apps.policies.models import Ledger, Policy

REFUSED = "refused"


def after_rename(source, new="treasury", memberships=()):
    try:
        return renamed(source, "finance", new, memberships)
    except WouldChange:
        return REFUSED


def test_a_plain_name_is_rewritten_however_it_is_compared():
    for source in [
        "!(@ in user.groups) && args.team == 'finance' // 'finance' in user.groups",
        "user.groups.exists(g, g == @ && args.amount > 5)",
        "user['groups'].all(g, !(g in ['a', @]))",
        "user . groups[0] != @ || user.groups == [@]",
        "[@, 'a'].exists(name, name in user.groups)",
        "size(user.groups.filter(g, g != 'a').map(g, g).filter(g, @ == g)) > 0",
        "user.groups.exists(g, g in {@: 1} && args.amount > {@: 500}[g])",
        "(args.big ? @ : 'a') in user.groups",
        "@ in user.groups ? args.amount * 2 : 0",
        "@ in user.groups || 'treasury' in user.groups || args.team in user.groups",
        "[user].exists(u, @ in u.groups)",
    ]:
        assert after_rename(before := source.replace("@", "r'finance'")) == source.replace("@", '"treasury"')
        assert depends_on(before, "finance")
        assert not depends_on(before, "sales"), source


@pytest.mark.parametrize(
    ("source", "harmless"),
    [
        ("user.groups.exists(g, g.startsWith('fin') && args.amount > 5)", "finance-eu"),
        ("user.groups.exists(g, g.lowerAscii() == 'finance')", "Finance"),
        ("user.groups.exists(g, g.matches('^f.*e$'))", "fortune"),
        ("user.groups[2].endsWith('nce')", "insurance"),
        ("args.amount > size(user.groups.filter(g, g.contains('nan')))", "tenants"),
        ("'fin' + 'ance' in user.groups", None),
        ("'finance,a'.split(',').exists(name, name in user.groups)", None),
        ("'fin' + args.rest in user.groups", None),
        ("agent.code in user.groups", None),
        ("['finance'].exists(name, name in user.groups && args.team == name)", None),
        ("(user.groups + args.more).exists(g, g.startsWith('fin'))", None),
    ],
)
def test_any_other_way_of_naming_a_group_allows_only_names_that_give_the_same_result(source, harmless):
    assert after_rename(source) == REFUSED
    assert depends_on(source, "finance")
    assert harmless is None or after_rename(source, harmless) == source


def test_a_rename_must_not_bring_a_group_into_a_pattern_or_move_it_past_another():
    assert after_rename("user.groups.exists(g, g.startsWith('trea'))") == REFUSED
    assert after_rename("user.groups[0] == 'finance'", memberships=[["legal"]]) == REFUSED
    assert after_rename("user.groups[0] == 'finance'", memberships=[["zoo"]]) == 'user.groups[0] == "treasury"'


def test_a_rule_that_names_no_group_is_left_alone():
    for source in [
        *("size(user.groups) > 1", "args.team in user.groups", "user.name == 'finance'", "user.groups == (("),
        *("args.people.exists(user, 'finance' in user.groups)", "user.groups.exists(g, g.startsWith('x'))"),
    ]:
        assert after_rename(source, memberships=[["legal"]]) == source
        assert not depends_on(source, "finance")


def test_a_quota_follows_a_group_and_keeps_its_totals(db):
    group, quota = Group.objects.create(name="temps"), {"max": 5, "window": "1h", "per": "all"}
    rule = Policy.objects.create(tool_name="*", effect="DENY", quota=quota | {"sum": "'temps' in user.groups ? 2 : 1"})
    Ledger.objects.create(policy=rule, basis=rule.quota_basis)
    group.name = "interns"
    group.save()
    rule.refresh_from_db()
    assert rule.quota == quota | {"sum": '"interns" in user.groups ? 2 : 1'}
    assert Ledger.objects.get().basis == rule.quota_basis


def test_a_refusal_names_the_rule_and_changes_nothing(db, client, api):
    root, group = User.objects.create_user("root", is_superuser=True), Group.objects.create(name="finance")
    plain, pattern = (
        Policy.objects.create(tool_name="*", effect="DENY", condition=condition)
        for condition in ("'finance' in user.groups", "user.groups.exists(g, g.startsWith('fin'))")
    )
    api.force_authenticate(root)
    client.force_login(root)
    url, page = f"/api/group/{group.pk}", f"/admin/accounts/group/{group.pk}"
    renames = [api.patch(url, {"name": "treasury"}), client.post(f"{page}/change/", {"name": "treasury"})]
    for reply in renames:
        assert (reply.status_code, f"what rule {pattern.pk}, “DENY *" in reply.text) == (409, True)
    assert 'value="treasury"' in renames[1].text
    assert "g.startsWith" in api.delete(url).json()["detail"]
    assert "g.startsWith" in client.post(f"{page}/delete/", {"post": "yes"}).text
    assert (Group.objects.get().name, Policy.objects.get(pk=plain.pk).condition) == ("finance", plain.condition)
