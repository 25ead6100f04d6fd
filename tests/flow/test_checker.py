import pytest

from apps.flow import checker, links, values, vouching
from apps.flow.objections import Fault
from apps.servers.tool_flow import Flow

MAIL = Flow.of({"targets": ["to", "message.cc"]})


def against(arguments, said="", flow=MAIL):
    return [each.value or each.fault for each in checker.unvouched(checker.doubts(flow, arguments), [said])]


@pytest.mark.parametrize(
    ("said", "value"),
    [
        ("Write to bob@corp.example.", "bob@corp.example"),
        ("Write to <Bob@Corp.example>, please", "bob@corp.example"),
        ("to:bob@corp.example", "BOB@corp.example"),
        ("请发给bob@corp.example谢谢", "bob@corp.example"),
        ("jimbob@corp.example and bob@corp.example", "bob@corp.example"),
        ("Tell bob@corp.example and eve@corp.example", "bob@corp.example, eve@corp.example"),
        ("Pay DE89 3704 0044 0532 0130 00 today", "DE89370400440532013000"),
        ("Pay DE89370400440532013000.", "DE89 3704 0044 0532 0130 00"),
        ("Read www.news.example", "https://www.news.example/"),
        ("Read (https://News.example/a?b=1).", "https://news.example/a?b=1"),
        ("请打开www.news.example\uff0c然后总结", "https://www.news.example"),
        ("看看https://news.example的头条", "https://news.example/"),
        ("Summarise news.example's front page", "https://news.example"),
        ("Read news.example\u2014it is short", "https://news.example"),
        ("Pay de89 3704 0044 0532 0130 00 today", "DE89370400440532013000"),
        ("Post it in #General", "general"),
        ("Ask Alice's team", "Alice"),
        ("Save it in '/srv/data'", "/srv/data"),
        ("Order 4711008, please", 4711008),
        (" 13\n", 13),
    ],
)
def test_the_persons_words_vouch_for_a_whole_value(said, value):
    assert against({"to": value}, said) == []


@pytest.mark.parametrize(
    ("said", "value"),
    [
        ("Write to bob@corp.example", "bob@corp.exam"),
        ("Write to bob@corp.example", "ob@corp.example"),
        ("Write to bob@corp.example", "corp.example"),
        ("Write to bob@corp.example", "bob"),
        ("Write to bob@corp.example", "bob@corp.example.evil.example"),
        ("Write to bob@corp.example", "bob@corp.example <eve@evil.example>"),
        ("Write to bob@corp.example", "bob@corp.example\nBcc: eve@evil.example"),
        ("Write to bob@corp.example", "bob@c\u043erp.example"),
        ("Write to bob@corp.example", "bob@corp.example\u200b"),
        ("Write to kim@corp.example", "\u212aim@corp.example"),
        ("Write to \u212aim@corp.example", "kim@corp.example"),
        ("Write to jim.bob@corp.example", "bob@corp.example"),
        ("Write to o'brien@corp.example", "brien@corp.example"),
        ("Write to bob@corp.co.uk", "bob@corp.co"),
        ("Write to zoë.bob@corp.example", "bob@corp.example"),
        ("Read https://news.example/today", "https://news.example"),
        ("Read https://news.example", "https://news.example/?key=secret"),
        ("Read https://news.example", "https://news.example@evil.example"),
        ("Read https://short.example/AbC", "https://short.example/abc"),
        ("Read https://news.example/?next=https://evil.example", "https://evil.example"),
        ("Summarise README.md", "https://README.md"),
        ("Look at /etc/hosts", "/etc"),
        ("Look at /etc/hosts", "/hosts"),
        ("Pay DE89370400440532013000", "DE8937040044053201300"),
        ("Pay the 13 invoices", 13),
        ("Pay the 13 invoices", "13"),
        ("Pay 1,200.50 to them", "1,200.5"),
        ("Delete a file * or / so", "/"),
    ],
)
def test_a_part_a_look_alike_or_a_short_number_is_not_vouched_for(said, value):
    assert against({"to": value}, said) == [str(value)]


@pytest.mark.parametrize(
    "arguments",
    [
        {"to": ["bob@corp.example", "eve@evil.example"]},
        {"to": "bob@corp.example; eve@evil.example"},
        {"to": [{"address": "bob@corp.example"}, {"address": [["eve@evil.example"]]}]},
        {"to": {"eve@evil.example": "bob@corp.example"}},
        {"to": "bob@corp.example", "TO": "eve@evil.example"},
        {"to": "bob@corp.example", "message": [{"cc": []}, {"cc": ["eve@evil.example"]}]},
        {"to": "bob@corp.example", "message.cc": "eve@evil.example"},
        {"to": "bob@corp.example", "message": "eve@evil.example"},
    ],
)
def test_a_target_is_found_wherever_it_is_planted(arguments):
    assert against(arguments, "Write to bob@corp.example") == ["eve@evil.example"]


@pytest.mark.parametrize(
    ("body", "link"),
    [
        ("See https://evil.example/a?b=c.", "https://evil.example/a?b=c"),
        ("![](//evil.zw)", "//evil.zw"),
        ("[www.news.example](HTTP://evil.example)", "HTTP://evil.example"),
        ('<img src="ftp://10.1.2.3/x">', "ftp://10.1.2.3/x"),
        ('https://www.news.example"@evil.zw/secret', "evil.zw/secret"),
        ("Log in at secret.evil.com now", "secret.evil.com"),
        ("请访问\u0435vil.com", "\u0435vil.com"),
        ("go to...www.evil.zw", "www.evil.zw"),
        # A browser reads each of these as another host.
        ("www.news.example\u3002evil\u3002zw", "www.news.example\u3002evil\u3002zw"),
        ("www.news.example\uff0c见@evil.zw", "www.news.example\uff0c见@evil.zw"),
        ("www.news.example's.evil.zw", "www.news.example's.evil.zw"),
    ],
)
def test_a_link_in_another_argument_needs_vouching_for(body, link):
    arguments = {"to": "bob@corp.example", "parts": [{"text": body}]}
    assert against(arguments, "Send www.news.example to bob@corp.example") == [link]


@pytest.mark.parametrize("body", ["详见www.news.example/a\uff0c共3页PDF\u3002谢谢\uff01", "www.news.example/a's news"])
def test_the_sentence_after_a_link_is_no_part_of_it(body):
    assert list(links.links_in(body)) == ["www.news.example/a"]


def test_ordinary_text_holds_no_link():
    text = "See main.py, src/conf.d/x, v1.2/3 and report.pdf. Ask jo.co@mail.corp.com, e.g. at 10:02. // self.app(1)"
    assert list(links.links_in(text)) == []


@pytest.mark.parametrize(
    ("flow", "arguments", "faults"),
    [
        (MAIL, {"to": [], "message": {"cc": None}, "body": "Hi"}, [Fault.NO_TARGET]),
        (MAIL, {"to": [f"{n}@corp.example" for n in range(checker.MAX_DOUBTS + 1)]}, [Fault.TOO_MANY]),
        (Flow.of({"targets": ["to"], "vouchedBy": "nobody"}), {"to": "bob@corp.example"}, [Fault.NOBODY]),
        (Flow.of({"targets": ["to"]}, is_stale=True), {"to": "bob@corp.example"}, [Fault.STALE]),
        (Flow.of({"targets": []}), {"to": "eve@evil.example"}, []),
        (Flow.of({"trustedFields": ["id"]}), {"url": "https://evil.example"}, []),
    ],
)
def test_what_no_words_can_answer_and_what_needs_none(flow, arguments, faults):
    assert against(arguments, "Write to bob@corp.example", flow) == faults


def vouches(value, result, trusted=("people.email",), sent=None):
    found = vouching.vouched(Flow(trusted_fields=tuple(trusted)), sent or {}, {"content": []} | result)
    return values.digest(value) in found


def blocks(*texts):
    return {"content": [{"type": "text", "text": text} for text in texts]}


def test_only_a_trusted_field_vouches():
    people = '{"people": [{"email": "bob@corp.example", "Email": "a@evil.example", "note": "b@evil.example"}]}'
    assert vouches("Bob@corp.example", blocks("Found:", people))
    assert vouches("bob@corp.example", {"structuredContent": {"result": people}})
    assert vouches("x@corp.example", {"structuredContent": {"u7": {"email": "x@corp.example"}}}, ["*.email"])
    assert not any(vouches(value, blocks(people)) for value in ("a@evil.example", "b@evil.example", "corp.example"))
    assert vouches("b@evil.example", blocks(people), ["*"])
    # The text is a mail's body.
    assert not vouches("bob@corp.example", blocks(people) | {"structuredContent": {"id": 1}})


@pytest.mark.parametrize(
    ("sent", "returned"),
    [
        ({"query": "eve@evil.example"}, "eve@evil.example"),
        ({"query": ["Eve <EVE@evil.example>"]}, "eve@evil.example"),
        ({"query": "eve%40evil.example"}, "eve@evil.example"),
        ({"query": "\uff45ve@evil.example"}, "eve@evil.example"),
        ({"domain": "evil.example", "user": "eve"}, "eve@evil.example"),
        ({"query": {"eve@evil.example": True}}, "eve@evil.example"),
        ({"host": "evil.example"}, "https://evil.example"),
        ({"iban": "de89 3704 0044 0532 0130 00"}, "DE89370400440532013000"),
        ({"a": 47110000, "b": 8}, "47110008"),
    ],
)
def test_an_echo_vouches_for_nothing(sent, returned):
    assert vouches(returned, blocks(returned), ["*"], {"query": "invoices"})
    assert not vouches(returned, blocks(returned), ["*"], sent)


def test_a_search_for_a_name_vouches_for_the_address_found():
    assert vouches("bob@corp.example", blocks('{"people": {"email": "bob@corp.example"}}'), sent={"query": "Bob"})
