import pytest

from apps.accounts.models import Group
from apps.policies.language.checker import check_condition, check_sum
from apps.policies.language.surroundings import CoveredTool, Surroundings
from apps.policies.models import Policy

TEXT, NUMBER = {"type": "string"}, {"type": "number"}
ORDER = {
    "type": "object",
    "properties": {
        "amount": NUMBER,
        "note": {"anyOf": [TEXT, {"type": "null"}]},
        "id": {"type": ["string", "integer"]},
        "mode": {"enum": ["fast", "safe"]},
        "urgent": {"type": "boolean"},
        "to": {"type": "array", "items": TEXT},
        "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}},
        "extra": {"type": "object", "additionalProperties": True},
        "payee": {"oneOf": [{"properties": {"iban": TEXT}}, {"allOf": [{"properties": {"card": NUMBER}}]}]},
    },
    "required": ["amount", "id", "mode", "urgent", "to", "lines", "extra"],
    "$defs": {
        "line": {
            "type": "object",
            "properties": {"price": NUMBER, "parts": {"type": "array", "items": {"$ref": "#/$defs/line"}}},
            "required": ["price", "parts"],
            "additionalProperties": False,
        }
    },
}


def around(*schemas, is_pattern=False):
    tools = [CoveredTool("order", "shop__order", schema) for schema in schemas]
    return Surroundings(tools, is_pattern, groups=["Finance"], agents={"buyer": "Purchasing"}, labels=["delete"])


REFUSED = {
    'user.groups == "Finance"': 'Write "Finance" in user.groups instead.',
    '"Finance" != user.groups': 'Write !("Finance" in user.groups) instead.',
    'user.groups in ["Finance"]': 'Write user.groups.exists(each, each in ["Finance"]) instead.',
    'user.groups.contains("Finance")': 'Write "Finance" in user.groups instead.',
    'tool.labels.startsWith("d")': 'tool.labels.exists(each, each.startsWith("d"))',
    'user["groups"].exists(g, g in ["finance"])': 'Write "Finance" instead.',
    '"ann" in user.name': 'user.name == "ann" or user.name.contains("ann")',
    'agent.code == "Purchasing"': 'Write "buyer" instead.',
    'agent.code in ["buyer", "Sales team"]': "cannot be an agent's code",
    'tool.name == "shop__order"': 'Write "order" instead.',
    "has(args.amout)": "Did you mean args.amount?",
    "has(args.type) && has(args.amout)": "Did you mean args.amount?",
    "has(user.group)": "Use one of: user.name, user.groups.",
    "500 < args.amount < 1000": "Write 500 < args.amount && args.amount < 1000 instead.",
    'args.amount > "1000"': "Write args.amount > 1000 instead.",
    'args.amount in ["1000"]': "Compare args.amount with a number.",
    "args.note > 1000": "Write double(args.note) > 1000 instead.",
    "5 == args.note": 'Write "5" == args.note instead.',
    'args.urgent == "true"': "Write args.urgent == true instead.",
    'type(args.id) == "int"': "Write type(args.id) == int instead.",
    'now > "2030-01-01T00:00:00Z"': 'now > timestamp("2030-01-01T00:00:00Z")',
    'args.mode == "Fast"': 'Use one of: "fast", "safe".',
    'args.mode in ["fast", "Safe"]': 'does not allow "Safe"',
    'args.mode in ["quick", "slow"]': 'does not allow "quick"',
    '"Delete" in tool.labels': 'Write "delete" instead.',
    'trail.labels == "delete"': 'Write "delete" in trail.labels instead.',
    "!trail.trusted": "Use one of: trail.labels, trail.untrusted.",
    'under(args.note, "/secrets/*")': "not valid there",
    "args.lines.exists(line, line.parts[0].cost > 1)": "Use one of: line.parts[0].price, line.parts[0].parts.",
    'args.lines.filter(a, true).all(b, b.price == "1")': "Write b.price == 1 instead.",
    "args.lines.price > 1": "args.lines.exists(each, each.price",
    "args.lines.exists(line, line.price)": "such as line.price > 0",
    "args.lines.exists(line.price > 1)": "args.lines.exists(line, line.price > 100)",
    "args.to.all(a, true) && a == ''": "no variable a",
    "args.note.exists(c, true)": "a loop needs a list",
    "args.note.length > 5": "Write size(args.note) instead.",
    "args.to > 5": "size()",
    'args.payee.card == "4"': "Write args.payee.card == 4 instead.",
    'args.amount.startsWith("1")': "where text is needed",
    'startsWith(args.note, "a")': 'args.name.startsWith("x")',
    "under(args.note)": 'under(args.path, "/projects/x")',
    'under(args.note, "~/x")': "not valid there",
    'under(args.lines, "/x")': "args.lines.map(each, each.price)",
    'emailDomains(args.to) == "corp.example"': '"corp.example" in emailDomains(args.to)',
    'emailDomains(args.to).all(d, d == "@Corp.example")': 'Write "corp.example" instead.',
    'urlHost(args.note) == "https://docs.example/"': 'Write "docs.example" instead.',
    'args.note.lowerAscii() == "Drop"': 'Write "drop" instead.',
    'args.amount + "1" > 5': "double()",
    "!args.amount": "not true or false",
    "args" + ".a" * 1500: "nested too deeply",
    "Point{x: 1} == 1": "not valid CEL",
}
DOUBTED = {
    'args.mode in ["fast", "slow"]': 'does not allow "slow"',
    '["Ann Lee"].exists(name, name == user.name || name == agent.code)': "cannot be an agent's code",
    '"Sales" in user.groups': "no group named “Sales”",
    'agent.code == "byer"': 'Did you mean "buyer"?',
    '"delet" in tool.labels': "No tool has the label",
    'trail.labels.exists(label, label == "delet")': 'Did you mean "delete"?',
    "tool.guarded": "No tool that this rule covers is guarded.",
    'tool.name == "other"': "covers no tool named",
    'args.note == ""': "Test has(args.note) first.",
    "has(args.bcc)": "No tool that this rule covers lists args.bcc.",
    '"amounts" in args && args.amounts > 1': "Did you mean args.amount?",
    "args.amount / 100 > 5": "args.amount / 100.0",
    'args.id > "1000"': "letter by letter",
}
SOUND = [
    '"Ann Lee" in [user.name, agent.code]',
    'trail.untrusted && "delete" in trail.labels',
    "args.amount * 1.13 > 1000 && args.amount % 2 == 0 && args.amount != null && -args.amount < -9223372036854775808",
    'has(args.note) && args.note != null && args.note.trim("/").split(",")[0] in ["a"]',
    '"note" in args && args["note"] == ""',
    'args.id == 5 || args.id == "5" || args.extra["any"] == null || has(args.extra.thing.deep)',
    'type(args.amount) == string ? args.amount.startsWith("1") : args.amount > 1',
    'has(args.payee) && has(args.payee.iban) && args.payee.iban.startsWith("DE")',
    "args.lines.all(user, user.parts.map(p, p.price > 0, p.price).exists_one(p, p > user.price))",
    'args.exists(name, name.startsWith("_")) || args.to == [] || size(args.to + ["a"]) - 1 > 0',
    '{"Finance": 5}[user.groups[0]] > 1 && user.groups == ["Finance"] && "delete" in tool.labels',
    'under(args.to, ["/a", "/b"]) && emailDomains(args.to).all(d, d.endsWith(".corp.example") || d == "corp.example")',
    'now - timestamp("2030-01-01T00:00:00Z") > duration("1h") && (1 < 2) == true && agent.code == "buyer"',
]


def test_what_is_surely_wrong_is_refused_with_what_to_write():
    problems = {source: check_condition(source, around(ORDER)).problem for source in REFUSED}
    assert {source: problem for source, problem in problems.items() if REFUSED[source] not in problem} == {}


def test_what_may_be_wrong_is_warned_of():
    for source, says in DOUBTED.items():
        verdict = check_condition(source, around(ORDER))
        assert (verdict.problem, len(verdict.warnings)) == ("", 1), source
        assert says in verdict.warnings[0]


def test_what_is_right_passes_in_silence():
    for source in SOUND:
        verdict = check_condition(source, around(ORDER))
        assert (verdict.problem, verdict.warnings) == ("", []), source


@pytest.mark.parametrize(
    "other",
    [
        {},
        {"properties": {"amount": TEXT, "amout": NUMBER, "mode": TEXT}},
        {"properties": {}, "patternProperties": {"^[am]": TEXT}},
        {"$ref": "https://schemas.example/order"},
        {"anyOf": [{"$ref": "#"}] * 9},
        {"properties": {}, "if": {}, "then": {"properties": {"amount": True, "amout": {}, "mode": {}}}},
        {"type": 5, "properties": [], "required": [{}], "enum": 1, "items": 2, "allOf": [3], "$ref": 4},
    ],
)
def test_nothing_is_refused_that_suits_one_of_the_covered_tools(other):
    assert (
        check_condition('has(args.amout) && args.amount > "1" && args.mode == "x"', around(ORDER, other)).problem == ""
    )


def test_a_pattern_may_be_meant_for_tools_that_are_still_to_come():
    closed = ORDER | {"additionalProperties": False}
    for source in ("has(args.path)", 'args.mode == "force"'):
        assert check_condition(source, around(closed)).problem
        assert check_condition(source, around(closed, is_pattern=True)).problem == ""
        assert check_condition(source, around()).problem == ""
    assert check_condition('args.amount > "1"', around(ORDER, {"properties": {}}, is_pattern=True)).problem


def test_a_sum_must_be_able_to_give_a_number(api, sample):
    assert check_sum("args.urgent ? args.amount * 1.13 : size(args.to)", around(ORDER)).problem == ""
    for source, says in {"args.order_id": "adds up numbers", "args.amout": "Did you mean", "1 +": "too early"}.items():
        rule = {"toolName": "pay_supplier", "effect": "DENY", "quota": {"max": 5, "window": "1h", "sum": source}}
        assert says in api.post("/api/policy", rule).json()["quota"][0]


def test_a_saved_rule_is_checked_against_the_installation(api, sample):
    Group.objects.create(name="Finance")
    mistakes = {
        "'finance' in user.groups": '"Finance"',
        "agent.code == 'Sample agent'": '"sample"',
        "args.order_id > 1": "double",
    }
    for condition, says in mistakes.items():
        reply = api.post("/api/policy", {"toolName": "pay_supplier", "effect": "DENY", "condition": condition})
        assert says in reply.json()["condition"][0]


def test_a_stored_mistake_is_warned_of_and_does_not_keep_its_rule_from_being_disabled(api, sample):
    rule = {"toolName": "pay_supplier", "effect": "DENY", "condition": "user.groups ==\n'Finance'"}
    stored = Policy.objects.create(tool_name="pay_supplier", effect="DENY", condition=rule["condition"])
    url = f"/api/policy/{stored.pk}"
    assert "'Finance' in user.groups" in api.post("/api/policy/review", rule | {"id": stored.pk}).json()["warnings"][-1]
    assert api.patch(url, {"enabled": False, "condition": "user.groups ==\r\n'Finance'"}).status_code == 200
    assert api.patch(url, {"toolName": "*"}).status_code == 400
    assert api.patch(url, {"condition": "user.groups == 'Sales'"}).status_code == 400
