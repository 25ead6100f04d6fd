import gettext
import json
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
from apps.approvals.reasons import Why as Approvals
from apps.audit.models import Change
from apps.core.wordings import Reason, Wordings, by_code, shown, stored_form
from apps.gateway.reasons import Why as Gateway
from apps.knowledge.reasons import Why as Documents
from apps.policies.reasons import Why as Rules
from tests.audit.records import record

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
        ("/i18n/catalog.js", '"why:rule_denies": "Rule', "需要审批".encode("unicode_escape").decode()),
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


@pytest.mark.parametrize(("zone", "time"), [("Asia%2FShanghai", "20:34"), ("UTC", "12:34"), ("Nowhere", "12:34")])
def test_times_are_in_the_viewers_zone(operator, zone, time):
    agent = Agent.objects.create(name="Clock", code="clock")
    Change.objects.get_for_object(agent).update(timestamp="2026-01-15T12:34:00Z")
    operator.cookies["interlock_time_zone"] = zone
    page = operator.get(f"/admin/agents/agent/{agent.pk}/history/", headers={"Accept-Language": "zh-CN"})
    assert time in page.text


@pytest.mark.parametrize(
    ("reason", "chinese"),
    [
        (Rules.RULE_DENIES(id=12), "规则 12 拒绝此调用。"),
        (Approvals.APPROVAL_REJECTED(name="li.wei %s"), "li.wei %s 驳回了此调用。"),
        (Reason.join(Gateway.CALL_NOT_SENT(), "100% \\1 broken"), "调用未发出。 100% \\1 broken"),
        (Documents.EARLIER_VERSION_STAYS(reason=Gateway.CALL_NOT_SENT()), "调用未发出。目前仍在使用之前的版本。"),
        ("The call was not sent.", "The call was not sent."),
    ],
)
def test_only_interlocks_own_sentences_in_a_stored_reason_are_translated(reason, chinese):
    text, parts = json.loads(json.dumps(stored_form(reason)))
    assert shown(text, parts) == reason
    with translation.override("zh-hans"):
        assert shown(text, parts) == chinese


@pytest.mark.parametrize("parts", [[], None, [{"code": "no_such_code"}], [{"code": "rule_denies"}], ["other"]])
def test_a_text_without_usable_parts_is_shown_as_it_was_stored(parts):
    with translation.override("zh-hans"):
        assert shown("Rule 12 denies this call.", parts) == "Rule 12 denies this call."


def test_each_code_names_one_sentence_whose_values_a_browser_can_fill_in():
    wordings = by_code()
    names = [name.lower() for listed in Wordings.__subclasses__() for name in listed.__members__]
    assert sorted(names) == sorted(wordings)
    unfillable = re.compile(r"%(?!\((?!code\))\w+\)[sd])")
    assert [text for text in wordings.values() if unfillable.search(text)] == []


def test_the_call_log_shows_a_reason_in_the_viewers_language(operator):
    text, parts = stored_form(Rules.RULE_DENIES(id=12))
    call = record(status="denied", reason=text, reason_parts=parts)
    for page in ("", f"{call.pk}/change/"):
        reply = operator.get(f"/admin/audit/callrecord/{page}", headers={"Accept-Language": "zh-CN"})
        assert "规则 12 拒绝此调用。" in reply.text
