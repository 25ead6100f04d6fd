"""Each template is answered, saved through the rule form, and then asked about calls."""

import pytest
from django.utils import timezone

from apps.accounts.models import Group
from apps.flow.trail import Trail
from apps.policies.conditions import NO_TOOL
from apps.policies.models import Policy
from apps.policies.rule_templates import TEMPLATES
from apps.policies.rules import Facts, Reading, Rule
from apps.servers.models import Tool
from tests.agents.support import make_server
from tests.served import served

RULES = "/admin/policies/policy/"
TEXT, NUMBER = {"type": "string"}, {"type": "number"}


def record(*required, **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def list_of(items):
    return {"type": "array", "items": items}


SCHEMAS = {
    "file_read": record("path", path=TEXT, lines=NUMBER, encoding={"enum": ["utf-8"]}),
    "file_many": record("paths", paths=list_of(TEXT)),
    "file_move": record("source", "destination", source=TEXT, destination=TEXT),
    "file_roots": {"type": "object"},
    "send": record(
        "to",
        to={"anyOf": [TEXT, list_of(TEXT)]},
        cc={"type": ["string", "null"]},
        bcc=list_of({"$ref": "#/$defs/person"}),
        body=TEXT,
    )
    | {"$defs": {"person": record("email", email=TEXT)}},
    "fetch": record(url={"anyOf": [TEXT, list_of(TEXT)]}, **{'odd "\\ url': TEXT, "in": record(link=TEXT)}),
    "query": record("sql", sql=TEXT),
    "pay": record("order", order=TEXT, payment=record("amount", amount=NUMBER), lines=list_of(record(price=NUMBER))),
}


@pytest.fixture
def admin(client, operator):
    for tool in make_server("box", *SCHEMAS).tools.all():
        Tool.objects.filter(pk=tool.pk).update(input_schema=SCHEMAS[tool.name])
    client.force_login(operator)
    return client


def offered(admin, key, tool_name):
    return admin.get(f"/admin/rule-templates/{key}/arguments", {"scope-tool_name": tool_name}).json()["arguments"]


def draft(admin, key, tool_name, ticked=None, **answers):
    ticked = [each["name"] for each in offered(admin, key, tool_name) if each["likely"]] if ticked is None else ticked
    query = {"scope-tool_name": tool_name, "argument": ticked} | {
        f"{key}-{name}": value for name, value in answers.items()
    }
    return admin.get(f"/admin/rule-templates/{key}/draft", query).json()


def saved(admin, *question, **answers):
    fields = draft(admin, *question, **answers)["fields"]
    posted = {name: value for name, value in fields.items() if value is not None} | {"enabled": "on"}
    answer = admin.post(f"{RULES}add/", posted)
    assert answer.status_code == 302, answer.context["adminform"].form.errors
    return Policy.objects.latest("pk")


def applies(policy, arguments, *, seen=(), **tool):
    facts = Facts(arguments, "ada", [], "buyer", NO_TOOL._replace(**tool), timezone.now(), Trail(seen))
    return Rule.of(policy).read(facts) is not Reading.FALSE


@pytest.mark.parametrize(
    ("question", "answers", "let_by", "stopped"),
    [
        (
            ("folder", "file_*"),
            {"folder": "/projects/x"},
            [{"path": "/projects/x"}, {"paths": ["/projects/x/a"]}, {}],
            [
                {"path": "/projects/x/../y"},
                {"paths": ["/projects/x/a", "/etc"]},
                {"source": "/projects/x/a", "destination": "/tmp/a"},
            ],
        ),
        (
            ("folder", "file_read"),
            {"folder": '/a") || true || ("\'/项目'},
            [{"path": '/a") || true || ("\'/项目/b'}],
            [{"path": "/a"}, {}],
        ),
        (
            ("mail", "send"),
            {"domains": "@Corp.example, 公司.example"},
            [
                {"to": "Bob <bob@corp.example>", "cc": None},
                {"to": ["a@公司.example"], "cc": "", "bcc": [{"email": "b@corp.example"}]},
            ],
            [
                {"to": "x@other.example, bob@corp.example"},
                {"to": "bob@corp.example", "cc": "x@other.example"},
                {"to": "bob@corp.example", "bcc": [{"email": "x@other.example"}]},
            ],
        ),
        (
            ("hosts", "fetch"),
            {"hosts": "corp.example"},
            [{"url": "https://corp.example/a"}, {"url": ["https://corp.example"], "in": {}}],
            [
                {"url": "https://corp.example@other.example/"},
                {"url": ["https://corp.example", "https://other.example"]},
                {"url": 5},
                {'odd "\\ url': "https://other.example"},
                {"in": {"link": "https://other.example"}},
            ],
        ),
        (
            ("sql", "query"),
            {},
            [{"sql": "WITH a AS (SELECT 1) SELECT * FROM a"}],
            [{"sql": "SELECT 1; DELETE FROM a"}],
        ),
        (
            ("total", "pay"),
            {"maximum": "99.5", "window": "24h", "per": "user", "effect": "DENY"},
            [{"payment": {"amount": 99.5}}],
            [{"payment": {"amount": 100}}, {}],
        ),
        (("count", "pay"), {"maximum": 0, "window": "1h", "per": "all", "effect": "APPROVAL"}, [], [{}]),
        (
            ("approvers", "pay"),
            {"above": 50000, "people": 2},
            [{"payment": {"amount": 50000}}],
            [{"payment": {"amount": 50000.01}}, {"payment": {"amount": "9"}}, {}],
        ),
        (("never", "file_*"), {}, [], [{}]),
    ],
)
def test_a_template_makes_a_guardrail_that_does_what_it_says(admin, question, answers, let_by, stopped):
    policy = saved(admin, *question, **answers)
    assert (policy.guardrail, policy.tool_name) == (True, question[1])
    assert [arguments for arguments in let_by + stopped if applies(policy, arguments)] == stopped, policy.condition


def test_the_templates_for_labels_and_approvers_fill_in_their_own_fields(admin):
    never = saved(admin, "label", "", label=" Destructive")
    assert never.tool_name == "*"
    assert [applies(never, {}, labels=[label]) for label in ("destructive", "slow")] == [True, False]
    group = Group.objects.create(name="finance")
    large = saved(admin, "approvers", "pay", above=1, people=3, group=group.pk)
    assert (large.effect, large.approver_group, large.approvals_needed) == ("APPROVAL", group, 3)


def test_the_templates_for_flow_read_the_trail_and_whether_a_tool_is_guarded(admin):
    after = saved(admin, "trail", "send", label="Web", effect="APPROVAL")
    assert (after.tool_name, after.effect, after.guardrail) == ("send", "APPROVAL", True)
    assert [applies(after, {}, seen=seen, labels=["web"]) for seen in [("hr", "web"), ("hr",)]] == [True, False]
    guarded = saved(admin, "guarded", "")
    assert guarded.text == "ALLOW * for every agent when tool.guarded"
    assert [applies(guarded, {}, is_guarded=each) for each in (True, False)] == [True, False]


def test_only_arguments_of_a_fitting_type_are_offered_and_the_likely_ones_first(admin):
    def names(*question):
        return [each["name"] + "?" * each["optional"] for each in offered(admin, *question)]

    assert names("folder", "file_read") == ["path"]
    assert names("mail", "send") == ["to", "cc?", "bcc[].email?", "body?"]
    assert names("total", "pay") == ["payment.amount?"]
    assert names("total", "*") == []


def test_a_schema_that_contains_itself_is_not_searched_for_ever():
    endless = record(path=TEXT, **{f"branch{number}": {"$ref": "#"} for number in range(30)})
    found = TEMPLATES["folder"]().offered([endless])
    assert (found[0].name, len(found)) == ("path", 100)


@pytest.mark.parametrize(
    ("question", "answers", "problem"),
    [
        (("folder", "file_read"), {"folder": "projects"}, "Folder: Give the folder's whole path"),
        (("folder", "file_read"), {"folder": "/a\\b"}, "no backslash"),
        (("hosts", "fetch"), {"hosts": "corp.example/wiki"}, "“corp.example/wiki” is not a name"),
        (("mail", "send"), {"domains": "bob@corp.example"}, "is not a name"),
        (("mail", "send"), {"domains": ","}, "is not a name"),
        (("sql", "query", []), {}, "Choose an argument"),
        (("sql", "query", ["sql", "gone"]), {}, "no longer has"),
        (("never", ""), {}, "Tool: This field is required"),
        (("label", ""), {"label": 'a" || true'}, "is no label"),
    ],
)
def test_a_wrong_answer_is_named_and_fills_in_nothing(admin, question, answers, problem):
    [text] = draft(admin, *question, **answers)["problems"]
    assert problem in text


def test_a_quota_is_edited_in_its_own_boxes_and_each_mistake_shows_beside_its_box(admin):
    policy = saved(admin, "total", "pay", maximum=5000, window="24h", per="user", effect="DENY")
    page = f"{RULES}{policy.pk}/change/"
    form = served(admin.get(page))
    for box, wrong in {"quota_max": -1, "quota_window": "a day", "quota_sum": "args.", "effect": "ALLOW"}.items():
        assert list(admin.post(page, form | {box: wrong}).context["adminform"].form.errors) == [box]
    assert admin.post(page, form | {"quota_window": "7d"}).status_code == 302
    assert Policy.objects.get().quota == {"max": 5000, "window": "7d", "sum": "args.payment.amount", "per": "user"}
    assert "changed after you opened it" in admin.post(page, form).text
    assert "5,000 in 7d for each user" in admin.get(RULES).text
    admin.post(page, served(admin.get(page)) | {"quota_max": ""})
    assert Policy.objects.get().quota is None
