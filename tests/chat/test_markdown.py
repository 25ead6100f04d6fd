import pytest

from apps.agents.models import Agent
from apps.chat import code_highlights, markdown
from apps.chat.markdown import render
from apps.turns import actions
from apps.turns.models import Session
from apps.turns.prompt import Prompt


@pytest.mark.parametrize(
    ("source", "absent"),
    [
        ("<script>alert(1)</script>", "<script"),
        ("![logo](https://example.com/a.png?secret=1)", "<img"),
        ("[click](javascript:alert(1))", "href"),
        ('```"><b>\n<b>bold</b>\n```', "<b>"),
        ('![" onfocus="x](https://example.com/"onfocus="x)', '"onfocus'),
    ],
)
def test_model_output_stays_text(source, absent):
    assert absent not in render(source)


def test_code_is_highlighted_even_while_its_fence_is_open():
    html = render("```python\nimport os")
    assert html.startswith('<pre class="highlight" data-language="python">')
    assert '<span class="kn">import</span>' in html


def test_tables_and_links_are_rendered():
    html = render("| a |\n|---|\n| [b](https://example.com) |")
    assert '<td><a href="https://example.com" target="_blank" rel="noopener noreferrer">b</a></td>' in html


def test_a_block_that_stalls_its_lexer_stays_plain_and_the_next_is_highlighted(monkeypatch):
    stalling = "x" + " " * 19_000
    monkeypatch.setattr(code_highlights, "BLOCK_SECONDS", 0.05)
    assert f"<code>{stalling}&lt;\n</code>" in render(f"```c\n{stalling}<\n```")
    monkeypatch.undo()
    assert '<span class="k">return</span>' in render("```c\nreturn 0;\n```")


def test_code_stays_plain_once_its_text_has_used_up_its_time(monkeypatch):
    monkeypatch.setattr(markdown, "HIGHLIGHTING_SECONDS", 0)
    assert "<code>a &lt; 1\n</code>" in render("```python\na < 1\n```")


def test_code_of_any_script_or_of_an_unknown_language_is_kept_whole():
    assert "人民币 \u2028 😀" in render("```python\n# 人民币 \u2028 😀\n```")
    assert "<code>a &lt; 1\n</code>" in render("```no-such-language\na < 1\n```")


def test_the_admins_transcript_formats_a_reply_and_nothing_else(client, make_user):
    user = make_user(is_superuser=True)
    session = Session.objects.create(user=user, agent=Agent.objects.create(name="Writer", code="writer"))
    actions.accept_turn(session, Prompt("**asked**"))
    block = {"id": "reply", "kind": "text", "text": "**said** <i>"}
    session.events.create(turn_id=session.turns.get().pk, seq=99, body={"type": "block.end", "block": block})
    client.force_login(user)
    page = client.get(f"/admin/turns/session/{session.pk}/change/").text
    assert "<strong>said</strong> &lt;i&gt;" in page
    assert "<strong>asked" not in page


def test_a_text_that_is_too_slow_to_parse_is_shown_as_plain_text(monkeypatch):
    monkeypatch.setattr("apps.chat.markdown.PARSING_SECONDS", -1)
    assert render("**[[[<b>\nnext") == "<p>**[[[&lt;b&gt;<br>next</p>"
