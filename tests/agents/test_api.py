import pytest

from apps.accounts.models import Group
from apps.agents.models import Agent
from tests.agents.support import bindings, make_agent, make_server, tool


def test_an_agent_needs_only_a_name(api):
    created = api.post("/api/agent", {"name": "采购助手"})
    assert created.status_code == 201
    assert created.json().items() >= {"code": "agent", "mcpEnabled": True, "modelId": None, "groupIds": []}.items()
    assert api.post("/api/agent", {"name": "财务"}).json()["code"] == "agent-2"


def test_a_mask_starts_as_secrets_and_takes_only_known_kinds(api):
    agent = api.post("/api/agent", {"name": "Clerk"}).json()
    url = f"/api/agent/{agent['id']}"
    assert agent["mask"] == ["secrets"]
    for wrong in ("secrets", ["secret"], [["cards"]], {}, "", None):
        assert list(api.patch(url, {"mask": wrong}).json()) == ["mask"]
    assert api.patch(url, {"mask": ["emails", "cards", "emails"]}).json()["mask"] == ["cards", "emails"]
    assert api.patch(url, {"mask": []}).json()["mask"] == []


def test_a_user_sees_only_shared_agents_and_not_their_configuration(api_as, make_user):
    group = Group.objects.create(name="buyers")
    shared, private = make_agent("shared", instruction="The discount is 40%."), make_agent("private")
    shared.groups.add(group)
    api = api_as(make_user(groups=[group]))
    [item] = api.get("/api/agent").json()["items"]
    assert item["code"] == "shared"
    assert not {"instruction", "groupIds", "maxSteps"} & set(item)
    assert api.get("/api/agent?keyword=discount").json()["total"] == 0
    assert api.get(f"/api/agent/{private.pk}").status_code == 404
    assert api.get(f"/api/agent/{shared.pk}/skills").status_code == 403
    assert api.patch(f"/api/agent/{shared.pk}", {"name": "Mine"}).status_code == 403


def test_an_auditor_reads_every_agent_but_can_use_and_change_none(api_as, make_user):
    agent = make_agent()
    api = api_as(make_user(is_auditor=True))
    assert [api.get(f"/api/agent{query}").json()["total"] for query in ("", "?usable=true")] == [1, 0]
    assert api.get(f"/api/agent/{agent.pk}/tools").json() == {"toolIds": []}
    assert api.put(f"/api/agent/{agent.pk}/tools", {"toolIds": []}).status_code == 403
    assert api.post(f"/api/agent/{agent.pk}/duplicate").status_code == 403


@pytest.mark.parametrize(
    "starters",
    [
        {},
        "",
        ["hello"],
        [{"label": "No action"}],
        [{"label": " ", "message": "hi"}],
        [{"label": "Typo", "mesage": "hi"}],
        [{"label": "Call", "tool": "math_add", "arguments": [1, 2]}],
        [{"label": "Hi", "message": "hi"}] * 13,
        [{"label": "Twice", "script": [{"say": "hi"}]}] * 2,
        [{"label": "Both", "tool": "math_add", "script": [{"say": "hi"}]}],
        [{"label": "Long", "script": [{"say": "hi"}] * 31}],
        [{"label": "Empty", "script": [{}]}],
        [{"label": "Text", "script": [{"tool": "math_add", "arguments": "{"}]}],
        [{"label": "No call", "script": [{"say": "hi", "id": "a"}]}],
        [{"label": "Same id", "script": [{"tool": "math_add", "id": "a"}] * 2}],
        [{"label": "Too early", "script": [{"tool": "math_add", "id": "a", "arguments": {"a": "${a}"}}]}],
    ],
)
def test_a_malformed_starter_is_refused(api, starters):
    response = api.post("/api/agent", {"name": "Buyer", "starters": starters})
    assert (response.status_code, list(response.json())) == (400, ["starters"])


def test_replacing_servers_keeps_modes_and_skills(api, sample):
    files, mail = make_server("files", "read", "write"), make_server("mail", "send")
    api.put(f"/api/agent/{sample.pk}/tools", {"toolIds": [tool("files__read").pk]})
    response = api.put(f"/api/agent/{sample.pk}/mcp-servers", {"mcpServerIds": [mail.pk, files.pk, mail.pk]})
    assert response.json() == {"mcpServerIds": [files.pk, mail.pk]}
    bound = bindings(sample)
    assert (bound["files"], bound["mail"], len(bound["samples"])) == (["read"], "all", 9)


def test_removing_the_last_chosen_tool_never_widens_access(api):
    agent, files = make_agent(), make_server("files", "read", "write")
    api.put(f"/api/agent/{agent.pk}/mcp-servers", {"mcpServerIds": [files.pk]})
    api.put(f"/api/agent/{agent.pk}/tools", {"toolIds": [tool("files__read").pk]})
    assert bindings(agent) == {"files": ["read"]}
    api.put(f"/api/agent/{agent.pk}/tools", {"toolIds": []})
    api.put(f"/api/agent/{agent.pk}/mcp-servers", {"mcpServerIds": [files.pk]})
    assert bindings(agent) == {"files": []}


def test_unbinding_a_server_drops_its_selections(api):
    agent, _ = make_agent(), make_server("files", "read")
    api.put(f"/api/agent/{agent.pk}/tools", {"toolIds": [tool("files__read").pk]})
    api.put(f"/api/agent/{agent.pk}/mcp-servers", {"mcpServerIds": []})
    assert api.get(f"/api/agent/{agent.pk}/tools").json() == {"toolIds": []}


def test_skills_and_mcp_tools_are_replaced_apart(api, sample):
    make_server("files", "read")
    read, add = tool("files__read"), tool("math_add")
    api.put(f"/api/agent/{sample.pk}/tools", {"toolIds": [read.pk]})
    assert api.put(f"/api/agent/{sample.pk}/skills", {"toolIds": [add.pk]}).json() == {"toolIds": [add.pk]}
    for route, body in [
        ("skills", {"toolIds": [read.pk]}),
        ("tools", {"toolIds": [add.pk]}),
        ("mcp-servers", {"mcpServerIds": [add.server_id]}),
        *(("tools", {"toolIds": ids}) for ids in ([read.pk + 999], [10**30], ["x"], None, {})),
        ("tools", {}),
    ]:
        assert api.put(f"/api/agent/{sample.pk}/{route}", body).status_code == 400
    assert bindings(sample) == {"files": ["read"], "samples": ["math_add"]}


def test_a_duplicate_has_the_same_bindings_groups_and_rules(api, sample):
    sample.groups.add(Group.objects.create(name="buyers"))
    api.put(f"/api/agent/{sample.pk}/mcp-servers", {"mcpServerIds": [make_server("mail", "send").pk]})
    created = api.post(f"/api/agent/{sample.pk}/duplicate").json()
    twin = Agent.objects.get(pk=created["id"])
    assert (twin.name, twin.code, twin.starters) == ("Sample agent (copy)", "sample-copy", sample.starters)
    assert created["groupIds"] == [sample.groups.get().pk]
    assert bindings(twin) == bindings(sample)
    conditions = [list(agent.policies.order_by("pk").values_list("effect", "condition")) for agent in (sample, twin)]
    assert conditions[0] == conditions[1] != []
    assert api.delete(f"/api/agent/{twin.pk}").status_code == 204
    assert sample.policies.count() == 2
