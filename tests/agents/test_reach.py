import pytest

from apps.accounts.models import Group, User
from apps.accounts.reach import agent_reach, workspace_reach
from apps.agents.models import Agent
from apps.workspaces.models import Workspace


@pytest.mark.parametrize(
    ("role", "agents", "workspaces"),
    [
        ("is_approver", {"both", "ours"}, {"both", "ours"}),
        ("is_auditor", {"both", "ours"}, {"both", "ours"}),
        ("is_operator", {"both", "ours", "theirs", "nobody"}, {"both", "ours"}),
        ("is_superuser", {"both", "ours", "theirs", "nobody"}, {"both", "ours", "theirs", "nobody"}),
    ],
)
def test_a_list_and_a_call_agree_on_what_is_shared(db, role, agents, workspaces):
    ours, also_ours, theirs = (Group.objects.create(name=name) for name in "abc")
    user = User.objects.create_user("ada", **{role: True})
    user.groups.set([ours, also_ours])
    shares = {"both": [ours, also_ours, theirs], "ours": [ours], "theirs": [theirs], "nobody": []}
    for name, groups in shares.items():
        Agent.objects.create(name=name, code=name).groups.set(groups)
        Workspace.objects.create(name=name, path=f"/srv/{name}").groups.set(groups)

    for model, reach_of, expected in [(Agent, agent_reach, agents), (Workspace, workspace_reach, workspaces)]:
        listed = model.objects.usable_by(user).filter(name__in=shares).values_list("name", flat=True)
        assert sorted(listed) == sorted(expected)
        reach = reach_of(user, {ours.pk, also_ours.pk})
        assert {name for name in shares if reach.includes(frozenset(group.pk for group in shares[name]))} == expected
