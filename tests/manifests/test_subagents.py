"""Sub-agents in the configuration file."""

import pytest

from apps.agents import ask_tools
from apps.agents.models import Agent
from apps.manifests import expectations, exporter
from apps.manifests.errors import Invalid
from apps.skills.actions import synchronise
from tests.manifests.test_applying import apply, parsed

FILE = """
version: 1
groups: [finance, staff]
skills:
  ask_payer: {labels: [money]}
agents:
  lead: {name: Lead, groups: [finance, staff], subagents: [payer, writer]}
  payer: {name: Payer, groups: [finance]}
  writer: {name: Writer}
rules:
  careful: {effect: APPROVAL, server: interlock.agents, toolName: "*", condition: '"money" in tool.labels'}
tests:
  - {agent: lead, tool: ask_writer, arguments: {message: Hello}, expect: runs}
  - {agent: lead, tool: ask_payer, arguments: {message: Pay}, groups: [finance], expect: held}
  - {agent: lead, tool: ask_payer, arguments: {message: Pay}, groups: [staff], expect: denied}
  - {agent: writer, tool: ask_payer, arguments: {message: Pay}, expect: denied}
"""


def test_a_file_is_applied_exported_and_applied_again_without_a_change(transactional_db):
    apply(FILE, {})
    synchronise()
    assert {agent.code for agent in ask_tools.subagents_of(Agent.objects.get(code="lead"))} == {"payer", "writer"}
    stored = exporter.snapshot()
    assert stored["agents"]["lead"]["subagents"] == ["payer", "writer"]
    assert "skills" not in stored["agents"]["lead"]
    assert stored["skills"] == {"ask_payer": {"labels": ["money"]}}
    assert not apply(exporter.export(), {}).changes


def test_its_tests_judge_asks_as_the_gateway_does():
    assert [finding.passed for finding in expectations.check(parsed(FILE)).findings] == [True] * 4


@pytest.mark.parametrize(
    ("right", "wrong", "problem"),
    [
        ("[payer, writer]", "[payer, riter]", "riter"),
        ("[payer, writer]", "[lead]", "its own sub-agent"),
        ("labels: [money]", "readOnly: true", "never read-only"),
    ],
)
def test_a_mistake_is_named_by_apply_and_by_test(transactional_db, right, wrong, problem):
    for judge in (lambda text: apply(text, {}), lambda text: expectations.check(parsed(text))):
        with pytest.raises(Invalid) as error:
            judge(FILE.replace(right, wrong))
        assert problem in " ".join(map(str, error.value.problems))
