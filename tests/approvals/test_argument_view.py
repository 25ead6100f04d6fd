import json
from itertools import product

import pytest
from bs4 import BeautifulSoup

from apps.approvals import argument_view as view


def drawn(arguments):
    # Beautiful Soup would shorten runs of white space.
    return BeautifulSoup(f"<pre>{view.argument_view(arguments)}</pre>", "html.parser")


def texts(page, selector):
    return [element.get_text() for element in page.select(selector)]


def lines(page):
    return [({"del": "-", "ins": "+"}.get(line.name, " "), line.get_text()) for line in page.select(".value > *")]


@pytest.mark.parametrize("unseen", "\u2060\U000e0041\xad\u202e\u200d\ufe0f\u3164\xa0\u2028\u2800\ue000\ud800\r\0\t")
def test_an_unseen_character_is_marked_wherever_it_stands_and_its_typed_escape_is_not(unseen):
    text, typed = f"a{unseen}b", ascii(unseen)[1:-1]
    page = drawn({text: [text], "old": text, "new": typed, "patch": f"@@ -1 +1 @@\n+{text}", "typed": typed})
    assert texts(page, "mark") == [typed] * 4
    assert unseen not in page.get_text()


@pytest.mark.parametrize(
    "text", ["　　付款给供应商。", "مرحبًا بالعالم", "می\u200cخواهم", "café e\u0301", "👩🏽‍💻 ❤️ 🏳️‍🌈 1️⃣ 🇫🇷", "a\n\tb"]
)
def test_ordinary_writing_stays_as_it_is(text):
    page = drawn({"text": text})
    assert (texts(page, ".value"), texts(page, "mark")) == ([text], [])


def test_what_ordinary_writing_uses_cannot_be_piled_up_or_put_where_it_does_nothing():
    page = drawn({"a": "❤️\ufe0f 😀\u200dx ا\u200cب 1\ufe0f"})
    assert texts(page, "mark") == ["\\ufe0f", "\\u200d", "\\u200c", "\\ufe0f"]


def test_values_keep_their_type_digits_order_and_white_space():
    page = drawn({"2": "5", "1": 5, "": "", "n": [1.0, 2**70, None, "null", [], {"deep": {}}], "t": "a \nb\n"})
    assert texts(page, "dt") == ["2", "1", "", "n", "deep", "t"]
    assert texts(page, ".is-text") == ["5", "", "null", "a \nb\n"]
    assert texts(page, ".is-literal") == ["5", "1.0", str(2**70), "null", "[]", "{}"]
    assert texts(page, ".trailing") == [" "]


@pytest.mark.parametrize(("old", "new"), [("oldText", "newText"), ("old_string", "new_string"), ("old_str", "new_str")])
def test_an_edit_reads_as_a_diff_beside_the_other_arguments(old, new):
    page = drawn({"edits": [{new: "keep\nrate = <2>\n", old: "keep\nrate = <1>", "all": True}]})
    assert lines(page) == [(" ", "keep"), ("-", "rate = <1>"), ("+", "rate = <2>"), ("+", "")]
    assert texts(page, "dt") == ["edits", f"{old} {new}", "all"]
    assert texts(drawn({old: "rate = <1>", new: "rate = <2>"}), "strong") == ["1", "2"]


@pytest.mark.parametrize("start", ["--- a/x\n+++ b/x\n@@ -1 +1 @@", "*** Begin Patch\n*** Update File: x\n@@"])
def test_a_patch_is_coloured_and_keeps_every_character(start):
    patch = f"{start}\n same\n-old\n+new\n"
    shown = lines(drawn({"input": patch}))
    assert shown[-4:] == [(" ", " same"), ("-", "-old"), ("+", "+new"), (" ", "")]
    assert "\n".join(text for _sign, text in shown) == patch


def test_both_texts_can_be_read_back_from_their_diff():
    breaks = ["", "\n", "a", "a\n", "\na", "a \n\nb", "b\na\nb"]
    markup = ["<a> & 'b'", "<b> &amp; 中", "\ta  ", "\u0d4e<", "\u0d4e>"]
    for old, new in product(breaks + markup, repeat=2):
        shown = lines(drawn({"old": old, "new": new}))
        assert ["\n".join(text for sign, text in shown if sign != other) for other in "+-"] == [old, new]


def test_an_edit_too_large_for_a_diff_shows_both_texts_whole():
    old, new = "a\nb\n" * view.MAX_DIFF_LINES, "b" * 20_000
    page = drawn({"old": old, "new": new})
    assert (texts(page, ".is-text"), texts(page, "del")) == ([old, new], [])


@pytest.mark.parametrize(
    "arguments",
    [{"a": "<b>\u200b" * (view.MAX_MARKS + 1)}, {"a": [1] * view.MAX_VALUES}, {"\n" * 1000: 1}],
    ids=["marks", "values", "name"],
)
def test_arguments_of_too_many_parts_are_shown_whole_as_json(arguments):
    page = drawn(arguments)
    (text,) = texts(page, ".value")
    assert (json.loads(text), text.isascii()) == (arguments, True)
    assert len(page.select("*")) < 100
