import pytest

from apps.knowledge import document_limits
from apps.knowledge.reader import Unreadable, read
from tests.knowledge import files

MARKDOWN = (
    "---\nowner: finance\n---\n# Café rules\n\n## 报销\n\nKeep receipts.\n\n```sh\n# not a heading\n```\n\n## Empty\n"
)


def test_markdown_passages_know_their_headings():
    assert read(MARKDOWN.encode(), ".md") == {
        "title": "Café rules",
        "passages": [
            {"heading": "", "text": "owner: finance"},
            {"heading": "Café rules > 报销", "text": "Keep receipts.\n\n```sh\n# not a heading\n```"},
            {"heading": "Café rules > Empty", "text": "Empty"},
        ],
    }


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r"), ("utf-8", "  \0\n")]
)
@pytest.mark.parametrize("suffix", [".md", ".txt"])
def test_a_file_as_other_systems_save_it_reads_the_same(suffix, encoding, newline):
    assert read(MARKDOWN.replace("\n", newline).encode(encoding), suffix) == read(MARKDOWN.encode(), suffix)


def test_pasted_text_reads_the_same():
    pasted = MARKDOWN.replace("# Café rules", "\x1b[32m#\u00a0Cafe\u0301 rules\x1b[0m")
    assert read(pasted.encode(), ".md") == read(MARKDOWN.encode(), ".md")


def test_html_keeps_its_words_and_tables_in_its_declared_encoding():
    page = """<meta charset="gbk"><title> 手册 </title><style>p {}</style><script>track()</script><nav>Home</nav>
        <h2>Codes</h2><p>See <a href="/x">ERR_CONN_42</a> &amp; 重试.<img src="data:image/png;base64,AAAA">
        <table><tr><td>Code<td>Fix</tr></table>"""
    found = read(page.encode("gbk"), ".html")
    (passage,) = found["passages"]
    assert (found["title"], passage["heading"]) == ("手册", "Codes")
    assert passage["text"].startswith("See ERR_CONN_42 & 重试.")
    assert "| Code | Fix |" in passage["text"]


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<ul><li>Tea<li>Milk</ul>", "* Tea\n* Milk"),
        ("<table><tr><th>A<th>B<tr><td>1<td>2</table>", "| A | B |\n| --- | --- |\n| 1 | 2 |"),
        ("<p>" * 1200 + "Deep", "Deep"),
        ("<p>One</p></body></html><p>Two", "One\n\nTwo"),
        ("PO-<b>1001</b>, ERR_<i>CONN</i>, 报<strong>销</strong>", "PO-1001, ERR_CONN, 报销"),
        ("10<sup>3</sup> units at <del>100</del> 80", "10^3^ units at ~~100~~ 80"),
        ('<?xml version="1.0" encoding="UTF-8"?><html><body><p>年假</p></body></html>', "年假"),
        ('<meta charset="iso-8859-1">“Café” costs €5'.encode("cp1252"), "“Café” costs €5"),
        ('<meta charset="utf-16">Saved again as UTF-8', "Saved again as UTF-8"),
    ],
    ids=["items", "cells", "paragraphs", "after the end", "emphasis", "numbers", "XHTML", "Latin-1", "stale label"],
)
def test_html_reads_as_a_browser_shows_it(page, text):
    content = page.encode() if isinstance(page, str) else page
    assert [passage["text"] for passage in read(content, ".html")["passages"]] == [text]


def test_pictures_embedded_in_markdown_make_no_passages():
    picture = "data:image/png;base64," + "iVBORw0KGgo+/A" * 500 + "=="
    found = read(f"![Floor plan]({picture}) ![][logo]\n\n[logo]: <{picture}>".encode(), ".md")
    assert [passage["text"] for passage in found["passages"]] == ["![Floor plan]() ![][logo]\n\n[logo]: <>"]


def test_docx_keeps_headings_and_tables():
    content = files.docx(files.paragraph("Travel", "Heading1"), files.table(["City", "Limit"], ["北京", "600"]))
    (passage,) = read(content, ".docx")["passages"]
    assert passage["heading"] == "Travel"
    assert "| 北京 | 600 |" in passage["text"]


def test_pdf_passages_know_their_page_and_pictures_are_reported():
    found = read(files.pdf("First line\nsecond line", files.PICTURE, "", "Order PO-1001"), ".pdf")
    assert found["passages"] == [{"text": "First line\nsecond line", "page": 1}, {"text": "Order PO-1001", "page": 4}]
    assert found["scanned_pages"] == [2]


@pytest.mark.parametrize("sentence", ["Sentence number {} is here. ", "这是第{}句话。"])
def test_long_text_is_split_into_short_passages_that_lose_nothing(sentence):
    sentences = [sentence.format(number) for number in range(400)]
    passages = [passage["text"] for passage in read("".join(sentences).encode(), ".txt")["passages"]]
    assert max(len(text.encode()) for text in passages) < document_limits.PASSAGE_BYTES * 1.1
    assert all(any(whole.strip() in text for text in passages) for whole in sentences)


@pytest.mark.parametrize(
    ("content", "suffix", "cause"),
    [
        (files.scan(), ".pdf", "scanned"),
        (files.pdf("Secret", trailer=files.PASSWORD), ".pdf", "password"),
        (b"<html>Not found</html>", ".pdf", "damaged"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", ".docx", "old_word"),
        ("报销流程".encode("gbk"), ".txt", "encoding"),
        ("<p>Café costs €5".encode("cp1252"), ".html", "encoding"),
        (b"x" * (document_limits.MAX_TEXT_BYTES + 1), ".md", "too_much_text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_its_cause(content, suffix, cause):
    with pytest.raises(Unreadable, match=cause):
        read(content, suffix)
