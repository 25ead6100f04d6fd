import re

import pytest
import semantic_text_splitter

from apps.knowledge import document_limits
from apps.knowledge.reader import Unreadable, read
from apps.knowledge.reading import prose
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
    ("encoding", "newline"),
    [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-16-le", "\n"), ("utf-8", "\r"), ("utf-8", "  \0\n")],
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
        ("<p>Café costs €5".encode("cp1252"), "Café costs €5"),
        ('<meta charset="gb2312"><p>朱镕基'.encode("gbk"), "朱镕基"),
        ('<meta charset="iso-8859-2"><p>Łódź'.encode("iso8859-2"), "Łódź"),
        ("<!--[if gte mso 9]><xml>x</xml><![endif]--><p><![if !supportLists]>1. <![endif]>Pay<o:p></o:p>", "1. Pay"),
        ('<input type="checkbox" checked> Yes <input type="checkbox"> No', "☒ Yes ☐ No"),
        ('<meta charset="utf-16">Saved again as UTF-8', "Saved again as UTF-8"),
    ],
    ids=[
        *("items", "cells", "paragraphs", "after the end", "emphasis", "numbers", "XHTML", "Latin-1"),
        *("no label", "GBK", "Latin-2", "from Word", "ticks", "stale label"),
    ],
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


def test_pdf_words_that_a_line_broke_are_whole():
    lines = "Costs are reim-\nbursed for long-\nterm orders, as PO-\n1001 is. It is long-term."
    (passage,) = read(files.pdf(lines), ".pdf")["passages"]
    assert {"reimbursed", "long-term"} <= set(passage["text"].split())
    assert "PO-" in passage["text"]


def test_word_keeps_what_its_reader_sees():
    box = f"<w:txbxContent>{files.paragraph('In a box.')}</w:txbxContent>"
    body = f"""<w:p><w:r><w:t>Pay </w:t></w:r><w:del><w:r><w:delText>90</w:delText></w:r></w:del>
        <w:ins><w:r><w:t>30</w:t></w:r></w:ins><w:r><w:footnoteReference w:id="1"/></w:r>
        <w:fldSimple><w:r><w:t> by May.</w:t></w:r></w:fldSimple><w:r><mc:AlternateContent>
        <mc:Choice><w:drawing>{box}</w:drawing></mc:Choice><mc:Fallback><w:pict>{box}</w:pict></mc:Fallback>
        </mc:AlternateContent></w:r></w:p>"""
    content = files.docx(body, footnotes=f'<w:footnote w:id="1">{files.paragraph("In euros.")}</w:footnote>')
    assert read(content, ".docx")["passages"] == [{"heading": "", "text": "Pay 30 [In euros.] by May.\n\nIn a box."}]


def test_equations_are_written_on_one_line():
    def element(name, **parts):
        inside = (f"<{part}><r><t>{text}</t></r></{part}>" for part, text in parts.items())
        return f"<{name}>{''.join(inside)}</{name}>"

    terms = [element("f", num="a+b", den="2"), element("sSup", e="x", sup="2"), element("nary", sub="", sup="", e="y")]
    body = "<r><t>+</t></r>".join(terms)
    equation = f'<oMath xmlns="http://schemas.openxmlformats.org/officeDocument/2006/math">{body}</oMath>'
    (word,) = read(files.docx(f"<w:p><w:r><w:t>So</w:t></w:r>{equation}</w:p>"), ".docx")["passages"]
    assert word["text"] == "So (a+b)/2 + x^2 + ∫ y"
    markup = b"<p><strike>3</strike> <math><mn>2</mn><mfrac><mn>1</mn><mn>2</mn></mfrac><annotation>2.5</annotation>"
    assert read(markup, ".html")["passages"][0]["text"] == "~~3~~ 2 1/2"


def test_word_clauses_have_the_numbers_that_word_shows():
    def clause(text, depth):
        numbered = f'<w:numPr><w:ilvl w:val="{depth}"/><w:numId w:val="1"/></w:numPr></w:pPr>'
        return files.paragraph(text).replace("</w:pPr>", numbered)

    levels = "".join(
        f'<w:lvl w:ilvl="{depth}"><w:start w:val="1"/><w:numFmt w:val="{form}"/><w:lvlText w:val="{text}"/></w:lvl>'
        for depth, (form, text) in enumerate([("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)")])
    )
    numbering = f"""<w:abstractNum w:abstractNumId="0">{levels}</w:abstractNum>
        <w:num w:numId="1"><w:abstractNumId w:val="0"/></w:num>"""
    blocks = [clause("A", 0), clause("B", 1), files.paragraph("Aside"), clause("C", 0), clause("D", 1), clause("E", 2)]
    (passage,) = read(files.docx(*blocks, numbering=numbering), ".docx")["passages"]
    assert passage["text"].split("\n\n") == ["1. A", "1.1 B", "Aside", "2. C", "2.1 D", "(i) E"]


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
        (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), ".xlsx", "office_password"),
        (b"\x89PNG\r\n\x1a\n", ".txt", "damaged"),
        (rb"{\rtf1 Notes}", ".txt", "damaged"),
        (files.zipped({"ppt/presentation.xml": ""}), ".docx", "damaged"),
        (b"x" * (document_limits.MAX_TEXT_BYTES + 1), ".md", "too_much_text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unreadable_file_names_its_cause(content, suffix, cause):
    with pytest.raises(Unreadable, match=cause):
        read(content, suffix)


def test_a_pdf_form_is_read_with_what_was_typed_into_it():
    assert read(files.form("Name:", "Ann Lee"), ".pdf")["passages"][0]["text"].split() == ["Name:", "Ann", "Lee"]


@pytest.mark.parametrize("gap", [" ", " " * 100_000], ids=["words", "white space"])
def test_one_long_line_is_split_a_little_at_a_time_and_loses_nothing(monkeypatch, gap):
    splitter, lengths = semantic_text_splitter.TextSplitter, []

    class Measured:
        def __init__(self, *args, **options):
            self.real = splitter(*args, **options)

        def __getattr__(self, name):
            return lambda text: lengths.append(len(text)) or getattr(self.real, name)(text)

    monkeypatch.setattr(semantic_text_splitter, "TextSplitter", Measured)
    text = gap.join([" ".join(f"wörd{number}" for number in range(20_000)), "end"])

    assert set(re.findall(r"\S+", " ".join(prose.split(text)))) == set(text.split())
    assert "".join(prose.split(text, exactly=True)) == text
    assert max(lengths) <= prose.SPLIT_AT_ONCE + 2 * document_limits.PASSAGE_BYTES
