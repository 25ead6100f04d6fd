import gettext
import re
import shutil
import subprocess
from contextlib import chdir
from pathlib import Path

import pytest
from django.core.management import call_command
from django.test import override_settings
from django.utils import translation

from apps.agents.models import Agent
from apps.approvals.models import Approval
from apps.audit.models import Change
from apps.audit.reasons import SENTENCES, translate_reason
from apps.core.stored_text import translate_stored
from apps.policies.rules import VERBS

ROOT = Path(__file__).parents[2]
CHINESE = Path("config/locale/zh_Hans/LC_MESSAGES")
each_domain = pytest.mark.parametrize("domain", ["django", "djangojs"])


@pytest.fixture(scope="module")
def refreshed(tmp_path_factory):
    """The Chinese catalogues as `make messages` would leave them, made in a copy of the source."""
    copy = tmp_path_factory.mktemp("source")
    for folder in ("apps", "config", "static", "templates"):
        shutil.copytree(ROOT / folder, copy / folder, ignore=shutil.ignore_patterns("__pycache__", "*.mo"))
    with chdir(copy), override_settings(LOCALE_PATHS=[copy / "config/locale"]):
        call_command("refresh_messages")
    return copy / CHINESE


@pytest.fixture
def operator(client, make_user):
    client.force_login(make_user(is_operator=True))
    return client


def compiled(file):
    with file.open("rb") as stream:
        return gettext.GNUTranslations(stream)._catalog


@each_domain
@pytest.mark.parametrize("lacking", ["--untranslated", "--only-fuzzy"])
def test_every_string_in_the_source_is_translated(refreshed, domain, lacking):
    entries = subprocess.check_output(["msgattrib", lacking, "--no-wrap", refreshed / f"{domain}.po"], text=True)
    assert not entries, f"Run `make messages`, translate these in {CHINESE}/{domain}.po, and run it again:\n{entries}"


def test_no_string_in_a_script_escapes_the_catalogue():
    """xgettext loses the rest of a file after some template literals, and says nothing."""
    catalogue = (ROOT / CHINESE / "djangojs.po").read_text()
    source = "".join(file.read_text() for file in (ROOT / "static").rglob("*.js"))
    assert [text for text in re.findall(r'\bn?gettext\(\s*("(?:[^"\\]|\\.)*")', source) if text not in catalogue] == []


@each_domain
def test_the_compiled_catalogue_matches_its_source(refreshed, domain):
    committed, fresh = compiled(ROOT / CHINESE / f"{domain}.mo"), compiled(refreshed / f"{domain}.mo")
    stale = {message for message, _ in committed.items() ^ fresh.items()}
    assert not stale, f"{domain}.mo is out of date: run `make messages`"


@pytest.mark.parametrize(
    ("path", "english", "chinese"),
    [
        ("/chat", "Search conversations", "搜索对话"),
        ("/admin/agents/agent/", "Tool square", "工具广场"),
        ("/admin/audit/callrecord/", "Apply Filters", "应用筛选"),
        ("/i18n/catalog.js", "reasonTranslations = []", "须经人工批准".encode("unicode_escape").decode()),
    ],
)
def test_the_browser_chooses_the_language_until_the_person_does(operator, path, english, chinese):
    def languages(accepted):
        text = operator.get(path, headers={"Accept-Language": accepted}).text
        return [name for name, words in (("en", english), ("zh", chinese)) if words in text]

    assert (languages("en-GB"), languages("zh-CN,zh;q=0.9")) == (["en"], ["zh"])
    operator.post("/language", {"language": "zh-hans"})
    assert languages("en-GB") == ["zh"]
    operator.post("/language", {"language": "en"})
    assert languages("zh-CN") == ["en"]


def test_the_chat_translates_a_sample_starter_until_it_is_edited(operator):
    starters = [{"label": "Compare runs", "message": "Tools"}]
    Agent.objects.create(name="Mixed", code="mixed", starters=starters)
    setup = operator.get("/chat", headers={"Accept-Language": "zh-CN"}).context["setup"]
    [agent] = [agent for agent in setup["agents"] if agent["code"] == "mixed"]
    assert agent["starters"] == [{"label": "对比运行结果", "message": "Tools"}]


@pytest.mark.parametrize("path", ["/chat", "/admin/", "/me"])
def test_pages_offer_the_language_switch(operator, path):
    forms = re.findall(r'<form[^>]* action="/language".*?</form>', operator.get(path).text, re.DOTALL)
    assert any('value="zh-hans"' in form and "简体中文" in form for form in forms)


@pytest.mark.parametrize(("zone", "shown"), [("Asia%2FShanghai", "20:34"), ("UTC", "12:34"), ("Nowhere", "12:34")])
def test_times_are_in_the_viewers_zone(operator, zone, shown):
    agent = Agent.objects.create(name="Clock", code="clock")
    Change.objects.get_for_object(agent).update(timestamp="2026-01-15T12:34:00Z")
    operator.cookies["interlock_time_zone"] = zone
    page = operator.get(f"/admin/agents/agent/{agent.pk}/history/", headers={"Accept-Language": "zh-CN"})
    assert shown in page.text


@pytest.mark.parametrize(
    ("stored", "shown"),
    [
        ("Rule 12 denies this call.", "规则 12 拒绝此调用。"),
        ("li.wei rejected this call.", "li.wei 驳回了此调用。"),
        ("The call was not sent. 100% \\1 broken", "调用未发出。 100% \\1 broken"),
        ("Tools", "Tools"),
    ],
)
def test_only_interlocks_own_sentences_in_a_reason_are_translated(stored, shown):
    assert translate_reason(stored) == stored
    with translation.override("zh-hans"):
        assert translate_reason(stored) == shown


@pytest.mark.parametrize(
    ("stored", "kept"),
    [
        ("The address answers.", []),
        ("Found 13 tools.", ["13"]),
        ("box 1.0 speaks MCP 2026-07-28 over SSE.", ["box", "1.0", "MCP", "2026-07-28", "SSE"]),
        (
            "The command “%s” was not found. Give the program alone as the command, and the rest as arguments.",
            ["%s"],
        ),
        ("The process exited with code 3. Its last output: No.\nKey \\1", ["3", "No.", "Key", "\\1"]),
        ("Somebody else wrote this.", ["Somebody", "else", "wrote", "this."]),
    ],
)
def test_what_a_worker_stored_in_english_is_read_in_chinese_with_its_values(stored, kept):
    assert translate_stored(stored) == stored
    with translation.override("zh-hans"):
        assert sorted(re.findall(r"[!-~]+", translate_stored(stored))) == sorted(kept)


def test_the_sentences_that_are_recognised_are_still_the_ones_that_are_written():
    writers = ("approvals", "gateway", "pauses", "policies", "servers", "turns")
    files = [file for app in writers for file in (ROOT / "apps" / app).rglob("*.py")]
    source = "".join(re.sub(r"\{[^{}\n]*\}|%\(\w+\)s", "%s", file.read_text()) for file in files)
    composed = [
        *(f"Rule %s {verb} this call." for verb in VERBS.values()),
        *(f"{label}." for label in Approval.Cause.labels),
        *(f"This {holder} has reached its limit of %s calls per minute." for holder in ("key", "agent")),
    ]
    only_in_old_records = ["A rule now names other approvers for this call."]
    unwritten = [sentence for sentence in SENTENCES if sentence not in source and sentence not in composed]
    assert unwritten == only_in_old_records
