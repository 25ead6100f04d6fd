"""`interlock test`."""

import subprocess
from pathlib import Path

import pytest

from apps.accounts.models import Group
from apps.agents.models import Agent
from apps.manifests import expectations
from apps.manifests.errors import Invalid
from apps.servers import findings
from apps.servers.models import McpServer
from apps.servers.target import ServerTarget
from apps.skills.actions import synchronise
from tests.harness.site import INTERLOCK
from tests.manifests.test_applying import apply, parsed

TESTED = (Path(__file__).parent / "files/tested.yaml").read_text()
HEAD = TESTED[: TESTED.index("tests:")]


def check(test, head=HEAD):
    [finding] = expectations.check(parsed(f"{head}tests: [{{expect: runs, {test}}}]")).findings
    return finding


def test_explain_gives_each_test_the_same_fate(transactional_db, make_user, api_as):
    text = TESTED + "  - {agent: clerk, tool: math_add, arguments: {a: 1}, expect: runs}\n"
    offline = expectations.check(parsed(text)).findings
    assert [finding.fate for finding in offline] == [*(finding.test.expect for finding in offline[:-1]), "invalid"]

    synchronise()
    apply(text, {"BOX_URL": "http://127.0.0.1:1/mcp", "BOX_TOKEN": "t"})
    names = ["read", "write", "wipe", "broken", "get.page", "send", "unlisted"]
    for server in McpServer.objects.filter(code__in=["box", "closed"]):
        listed = [{"name": name, "inputSchema": {"type": "object"}} for name in names]
        findings.record(findings.Findings(ServerTarget.of(server), tools=listed))
    api = api_as(make_user("test", is_operator=True))
    for finding in offline:
        test = finding.test
        if test.groups:
            make_user(test.user).groups.set(Group.objects.filter(name__in=test.groups))
        call = {"tool": test.tool, "arguments": test.arguments, "username": test.user}
        call |= {"trail": test.trail.model_dump(), "message": test.message}
        explained = api.post("/api/policy/explain", call | {"agentId": Agent.objects.get(code=test.agent).pk}).json()
        assert explained.get("fate") == finding.fate, (test, explained)


def test_a_test_that_flow_holds_says_for_which_values():
    send = "agent: clerk, tool: box__send, message: Tell Bob"
    assert check(f"{send}, arguments: {{to: [Bob, Eve], text: 'See https://x.example/a'}}").reasons[1:] == [
        "Flow objects: nobody vouches for the target 'Eve' in 'to'.",
        "Flow objects: nobody vouches for the link 'https://x.example/a' in 'text'.",
    ]
    assert check(send).reasons[1:] == ["Flow objects to the whole call: no_target."]


def test_a_test_can_set_the_time_and_what_is_spent():
    add = "agent: clerk, tool: math_add, arguments: {a: 1, b: 2}"
    assert check(f"{add}, now: '2000-01-01T01:00+02:00'").fate == "denied"
    assert check(f"{add}, now: 2000-01-01").fate == "runs"
    pay = "agent: clerk, tool: pay_supplier, arguments: {order_id: PO-1001, amount: 500}"
    assert check(f"{pay}, spent: {{daily: 4500}}").fate == "runs"
    assert "of which 499.5 is left" in check(f"{pay}, spent: {{daily: 4500.5}}").reasons[0]


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("{agent: offline", "{agent: ofline", "tests[19].agent: There is no “ofline” among the agents. Did you mean"),
        ("box__broken", "bax__broken", "tests[13].tool: “bax__broken” is neither"),
        ("box__broken", "broken", "tests[13].tool: “broken” is neither"),
        ("box__broken", "box__a.b", "tests[13].tool: List the tool under servers.box.tools"),
        ("box__broken", "box__brokn", "tests[13].tool: Did you mean box__broken?"),
        ("box__write, expect", "box__wirte, expect", "tests[14].tool: Did you mean box__write?"),
        ("closed__unlisted", "closed__Wipe", "tests[15].tool: Did you mean closed__wipe?"),
        ("groups: [sales], ", "groups: [Sales], ", "tests[5].groups[0]: There is no “Sales”"),
        ("groups: [sales], ", "group: [sales], ", "tests[5].group: There is no such key. Did you mean groups?"),
        ("user: sam", "spent: {small: 1}", "tests[5].spent.small: There is no “small” among the rules with a quota"),
        ("labels: [Web]", "labels: [webs]", "tests[23].trail.labels: There is no “webs” among the tools' labels. Did"),
        ("user: sam", "now: noon", "tests[5].now: Give a time"),
        ("{server: box", "{server: bx", "rules.no-writing.server: There is no “bx”"),
        ("effect: DENY, guardrail", "effect: ALLOW, guardrail", "rules.never-destroy.guardrail: Only a rule that"),
        ("toolName: wipe", "toolName: box__wipe", "rules.tidy.toolName: Rules use a tool's own name"),
        ("args.amount <= 1000", "args.amout <= 1000", "rules.small.condition: "),
        ("sum: args.amount", "sum: args.order_id", "rules.daily.quota: "),
        ("window: 24h", "window: daily", "rules.daily.quota: A quota's window"),
        ("skills: [math_add", "skills: [math_ad", "agents.clerk.skills[0]: There is no “math_ad”"),
        (TESTED[len(HEAD) :], "tests: []", "tests: The file has no tests."),
    ],
    ids=lambda value: value[:20],
)
def test_a_mistake_in_the_file_is_an_error_and_never_a_pass(old, new, complaint):
    assert old in TESTED
    with pytest.raises(Invalid) as refused:
        expectations.check(parsed(TESTED.replace(old, new, 1)))
    assert [str(problem)[: len(complaint)] for problem in refused.value.problems] == [complaint]


def test_a_misspelling_that_a_rule_shares_is_found_and_a_similar_tool_can_be_listed():
    head = HEAD.replace("toolName: wipe", "toolName: swipe")
    with pytest.raises(Invalid, match="Did you mean box__wipe"):
        check("agent: clerk, tool: box__swipe", head)
    assert check("agent: clerk, tool: box__swipe", head.replace("    tools:\n", "    tools:\n      swipe:\n")).passed


def test_the_command_needs_and_creates_nothing_and_names_the_deciding_rule(tmp_path, monkeypatch):
    for name in ("HOME", "INTERLOCK_HOME", "INTERLOCK_CACHE", "XDG_DATA_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("DATABASE_URL", "not an address")

    def run(text):
        return subprocess.run([*INTERLOCK, "test", "-"], input=text, capture_output=True, text=True, check=False)

    failing = """  odd: {toolName: wipe, effect: ALLOW, agent: clerk, condition: 'urlHost(user.name) == "a"'}\n"""
    text = TESTED.replace("  tidy:", f"{failing}  tidy:")
    failed = run(text.replace("box__wipe, expect: denied", "box__wipe, expect: runs"))
    assert (failed.returncode, failed.stderr) == (1, "")
    assert "expected runs, got denied\n    rules.never-destroy: DENY *" in failed.stdout
    assert failed.stdout.endswith("23 passed, 1 failed.\n")
    assert run("version: 1\ntest: []").returncode == 2
    assert not list(tmp_path.iterdir())
