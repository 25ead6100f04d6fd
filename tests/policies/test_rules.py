import itertools
import re
from dataclasses import replace
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apps.flow.trail import Trail
from apps.policies.conditions import NO_TOOL, compile_condition
from apps.policies.rules import Facts, Rule, always_denied, decide, name_matches, possible_rules, rules_for

EFFECTS = ["ALLOW", "APPROVAL", "DENY"]
# What each condition gives for {"amount": 5}; None stands for an error or a value that is not boolean.
CONDITIONS = {"": True, "args.amount > 1": True, "args.amount > 9": False, "args.absent": None, "args.amount": None}


def facts(args=None, *, read_only=False, groups=()):
    now = datetime(2030, 1, 1, 22, tzinfo=UTC)
    tool = NO_TOOL._replace(name="pay", read_only=read_only)
    return Facts({"amount": 5} if args is None else args, "ann", groups, "buyer", tool, now, Trail())


def rule(effect, condition="", *, id=1, name="pay", agent=None, server=None, group=None, guardrail=False, reason=""):
    group = group if effect == "APPROVAL" else None
    guardrail = guardrail and effect != "ALLOW"
    text = f"{effect} {name} {agent} {server} {condition} {group} {guardrail}"
    compiled = compile_condition(condition) if condition else None
    return Rule(id, effect, name, agent, server, compiled, group, reason, text, guardrail)


def covering(*rules):
    return rules_for(rules, agent_id=1, server_id=1, tool_name="pay")


def written_rules(conditions, max_size):
    fields = {
        "effect": st.sampled_from([*EFFECTS, "APPROVAL"]),
        "condition": st.sampled_from(conditions),
        "name": st.sampled_from(["pay", "pay", "*", "p*y", "read*"]),
        "agent": st.sampled_from([None, None, 1, 1, 2]),
        "server": st.sampled_from([None, None, None, 1, 2]),
        "group": st.sampled_from([None, 7, 8, 9]),
        "guardrail": st.sampled_from([False, False, True]),
        "reason": st.sampled_from(["One.", "Two."]),
    }
    return st.lists(st.fixed_dictionaries(fields), max_size=max_size)


def numbered(written):
    return covering(*(rule(**fields, id=number) for number, fields in enumerate(written)))


def naive(rules, read_only):
    """Ranks and guardrails as the manual states them, tried for every reading of the conditions that fail."""
    rules = [
        written | {"guardrail": written["guardrail"] and written["effect"] != "ALLOW"}
        for written in rules
        if written["agent"] in (None, 1)
        and written["server"] in (None, 1)
        and re.fullmatch(written["name"].replace("*", ".*"), "pay")
    ]

    def applying(truths):
        matching = [written for written, true in zip(rules, truths, strict=True) if true]
        guardrails = [written for written in matching if written["guardrail"]]
        for own, exact in [(True, True), (True, False), (False, True), (False, False)]:
            ranked = [
                written
                for written in matching
                if not written["guardrail"]
                and (written["agent"] is not None) == own
                and ("*" not in written["name"]) == exact
            ]
            if ranked:
                return guardrails + ranked
        return [*guardrails, {"effect": "ALLOW" if read_only else "APPROVAL", "group": None, "guardrail": False}]

    values = [CONDITIONS[written["condition"]] for written in rules]
    readings = itertools.product(*([True, False] if value is None else [value] for value in values))
    applied = [written for truths in readings for written in applying(truths)]
    effect = max((written["effect"] for written in applied), key=EFFECTS.index)
    groups = {written["group"] for written in applied if written["effect"] == effect == "APPROVAL"} - {None}
    return effect, groups, any(written["guardrail"] for written in applied)


seeded = settings(max_examples=400, derandomize=True, deadline=None, database=None)


@seeded
@given(written_rules(list(CONDITIONS), 8), st.booleans())
def test_decide_agrees_with_a_naive_statement_of_ranks_and_guardrails(written, read_only):
    decision = decide(numbered(written), facts(read_only=read_only))
    assert (decision.effect, decision.approver_group_ids, decision.guarded) == naive(written, read_only)
    assert all(each.effect == decision.effect and each.reason in decision.reason for each in decision.rules)

    younger_first = decide(numbered(written[::-1]), facts(read_only=read_only))
    assert [each.text for each in younger_first.rules] == [each.text for each in decision.rules]
    assert replace(younger_first, rules=()) == replace(decision, rules=())


@seeded
@given(written_rules(["", "free", "free", "tool.name == 'other'", "user.absent"], 5), st.booleans())
def test_what_is_foreseen_is_exactly_what_some_call_gets(written, read_only):
    free = [f"a{number}" for number, fields in enumerate(written) if fields["condition"] == "free"]
    rules = numbered(
        fields | {"condition": f"args.a{number}"} if fields["condition"] == "free" else fields
        for number, fields in enumerate(written)
    )
    calls = itertools.product([True, False, "fails"], repeat=len(free))
    decisions = [decide(rules, facts(dict(zip(free, call, strict=True)), read_only=read_only)) for call in calls]
    effects = {decision.effect for decision in decisions}

    possible = possible_rules(rules, facts(), unknown=frozenset({"args"}))
    assert {each.effect if each else "ALLOW" if read_only else "APPROVAL" for each in possible} == effects
    assert set(possible) == {each for decision in decisions for each in decision.rules or [None]}
    assert always_denied(rules, facts()) == (effects == {"DENY"})


def test_no_rank_gets_past_a_guardrail():
    allow, ask = rule("ALLOW", "args.amount < 5000", id=2, agent=1), rule("APPROVAL", id=3, name="*", agent=1)
    for milder in (allow, ask):
        assert decide(covering(rule("DENY", name="*"), milder), facts()).effect == milder.effect
        assert decide(covering(rule("DENY", name="*", guardrail=True), milder), facts()).effect == "DENY"
    assert decide(covering(rule("APPROVAL", guardrail=True), rule("DENY", id=2, name="*")), facts()).effect == "DENY"


def test_every_group_that_applies_must_approve_and_each_gives_its_reason():
    rules = covering(
        rule("APPROVAL", "args.amount > 5000", group=7, reason="Finance signs."),
        rule("APPROVAL", "args.amount > 50000", id=2, group=8, reason="Security signs."),
    )
    assert decide(rules, facts({"amount": 9000})).approver_group_ids == {7}
    both = decide(rules, facts({"amount": 90000}))
    assert (both.approver_group_ids, both.reason) == ({7, 8}, "Finance signs. Security signs.")


@pytest.mark.parametrize("amount", ["5", None, [5], True, 10**400, "\ud800"], ids=lambda value: type(value).__name__)
def test_arguments_that_a_condition_cannot_read_never_get_through(amount):
    allowed = covering(rule("ALLOW", "args.amount <= 1000"))
    assert decide(allowed, facts({"amount": amount})).effect == "APPROVAL"
    denial = decide(covering(rule("DENY", "args.amount > 1000")), facts({"amount": amount}, read_only=True))
    assert denial.effect == "DENY"
    assert (
        denial.reason
        == "Rule 1 denies this call. Its condition could not be evaluated, so the stricter outcome stands."
    )


@pytest.mark.parametrize("function", ["lowerAscii()", "upperAscii()", "trim()", "split(';')[0]"])
@pytest.mark.parametrize("value", [["drop"], 5, None, {"a": "drop"}])
def test_text_functions_fail_on_other_values(function, value):
    rules = covering(rule("DENY", f"args.sql.{function} == 'drop'"))
    assert decide(rules, facts({"sql": value}, read_only=True)).effect == "DENY"


@pytest.mark.parametrize("items", ["args.items", "args.text.split(',')"])
def test_a_loop_over_huge_arguments_fails_closed_without_running(items):
    rules = covering(rule("ALLOW", f"size({items}.filter(item, item == 'a')) > 0"))
    calls = [facts({"items": ["a"] * count, "text": "a," * count}) for count in (500, 500_000)]
    assert [decide(rules, call).effect for call in calls] == ["ALLOW", "APPROVAL"]


def test_a_stored_condition_that_does_not_parse_fails_closed():
    assert decide(covering(rule("DENY", "(((")), facts(read_only=True)).effect == "DENY"
    assert decide(covering(rule("ALLOW", "(((")), facts()).effect == "APPROVAL"


def test_a_failing_condition_does_not_let_the_caller_choose_the_approvers():
    rules = covering(rule("APPROVAL", "args.amount > 1000", agent=1, group=7), rule("APPROVAL", id=2, group=8))
    groups = [decide(rules, facts({"amount": amount})).approver_group_ids for amount in (5, 5000, "5000")]
    assert groups == [{8}, {7}, {7, 8}]


def test_a_condition_reads_every_documented_fact():
    condition = (
        "user.name == 'ann' && 'finance' in user.groups && agent.code == 'buyer' && tool.name == 'pay'"
        " && !tool.readOnly && now.getHours() == 22 && args.amount == 5.0"
    )
    rules = covering(rule("ALLOW", condition))
    assert [decide(rules, facts(groups=groups)).effect for groups in (["finance"], [])] == ["ALLOW", "APPROVAL"]


def test_a_tool_is_always_denied_only_if_no_arguments_or_time_could_save_it():
    assert always_denied(covering(rule("DENY"), rule("ALLOW", id=2), rule("ALLOW", id=3, name="*")))
    assert not always_denied(covering(rule("DENY"), rule("ALLOW", "args.amount < 5", id=2, agent=1)))
    assert not always_denied(covering(rule("DENY", "now.getHours() > 20")), facts())
    outsiders = covering(rule("DENY", "!('finance' in user.groups)"))
    assert [always_denied(outsiders, facts(groups=groups)) for groups in ([], ["finance"])] == [True, False]


@pytest.mark.parametrize(
    ("pattern", "name", "expected"),
    [
        ("files.*", "files.read", True),
        ("files.*", "filesXread", False),
        ("get[0]?*", "get[0]?", True),
        ("get[0]?*", "get0x", False),
        ("*", "two\nlines", True),
        ("Read*", "read", False),
        ("*a" * 100 + "b", "a" * 255, False),
    ],
)
def test_only_the_star_is_special_in_a_tool_name(pattern, name, expected):
    assert name_matches(pattern, name) is expected


@pytest.mark.parametrize(
    "source",
    [
        "args.rows[0].n == 1",
        "has(args.rows) && args.amount == 5",
        "args['rows'][0].n == 1",
        "args . rows.size() == 1",
        "args.size() == 3",
        "args.size // of all\n() == 3",
        "'rows' in args",
        "args.exists(name, name == 'more')",
        "[args][0].more.deep",
        "args.rows.all(row, args.more.deep)",
    ],
)
def test_a_condition_sees_every_field_that_it_reads_after_one_that_reads_less(source):
    arguments = {"amount": 5, "rows": [{"n": 1}], "more": {"deep": True}}
    facts = Facts(arguments, "ada", (), "buyer", NO_TOOL, datetime(2027, 1, 1, tzinfo=UTC), Trail())
    assert compile_condition("args.amount == 5").evaluate(facts)
    assert compile_condition(source).evaluate(facts)
