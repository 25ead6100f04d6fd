"""Choosing sub-agents in the admin and over REST."""

from apps.agents import actions, ask_tools
from apps.agents.models import Agent
from tests.served import served


def test_rest_refuses_the_agent_itself_and_an_ask_among_skills_and_the_assembly_warns(transactional_db, api):
    lead, clerk = (Agent.objects.create(name=code, code=code) for code in ("lead", "clerk"))
    path = f"/api/agent/{lead.pk}"
    assert "its own sub-agent" in api.put(f"{path}/subagents", {"agentIds": [lead.pk]}, format="json").text
    api.put(f"{path}/subagents", {"agentIds": [clerk.pk]}, format="json")
    tool = ask_tools.rows().get()
    assert api.get(f"{path}/skills").json() == {"toolIds": []}
    assert "among the sub-agents" in api.put(f"{path}/skills", {"toolIds": [tool.pk]}, format="json").text
    assert api.put(f"/api/agent/{clerk.pk}/tools/{tool.pk}").status_code == 400
    assembly = api.get(f"{path}/assembly").json()
    assert (len(assembly["subagents"]), assembly["skills"]) == (1, [])
    assert "subagent_no_model" in [hint["code"] for hint in assembly["hints"]]


def test_the_form_saves_them_and_a_copy_keeps_them(db, client, operator):
    lead, clerk = (Agent.objects.create(name=code, code=code) for code in ("lead", "clerk"))
    client.force_login(operator)
    path = f"/admin/agents/agent/{lead.pk}/change/"
    assert client.post(path, served(client.get(path)) | {"subagents": [clerk.pk]}).status_code == 302
    assert list(ask_tools.subagents_of(actions.duplicate(lead))) == [clerk]
