import math
import threading

import pytest

from apps.core import loop
from apps.knowledge import bm25, embeddings
from apps.knowledge.models import EmbeddingModel, KnowledgeBase
from apps.knowledge.search import search
from apps.skills import SkillContext, registry

pytestmark = pytest.mark.usefixtures("reader_in_process")

HANDBOOK = """# Handbook
## Refunds
Customers may return goods within thirty days and are reimbursed in full.
## Laptops
Report a stolen computer to security at once.
## Network
The gateway logs ERR_CONN_RESET when a peer hangs up. Version 2.4.1 fixed this.
## Connections
A connection error is reset by restarting. Errors in version 2.4 and 4.1 are connection resets too.
## 差旅
员工出差后应在十个工作日内提交报
销申请，并附上发票。
## 假期
员工每年享有十五天带薪年假。
"""


@pytest.mark.parametrize(
    ("query", "heading"),
    [
        ("How do I get my money back?", "Refunds"),
        ("someone took my notebook PC", "Laptops"),
        ("what does err_conn_reset mean", "Network"),
        ("connection errors in version 2.4.1", "Network"),
        ("报销", "差旅"),
        ("年假有几天？", "假期"),
        ("票", "差旅"),
    ],
)
def test_the_right_passage_comes_first(base, add, query, heading):
    add("handbook.md", HANDBOOK)
    best = search([base.pk], query).items[0]
    assert (best.document, best.title, best.heading) == ("handbook.md", "Handbook", f"Handbook > {heading}")


def test_an_identifier_beats_its_near_neighbours_however_it_is_typed(base, add, monkeypatch):
    monkeypatch.setattr(bm25, "COMMON", 20)
    orders = [f"## Order\nThe payment status of purchase order PO-{number} is open." for number in range(1002, 1080)]
    add("orders.md", "\n".join([*orders, "## Archive\nA photo of the broken crate is at scans/PO-1001.jpg."]))
    for query in ("PO-1001", "payment status of purchase order po‑1001", "ＰＯ－１００１的付款状态"):
        assert search([base.pk], query).items[0].heading == "Archive"
    assert len(search([base.pk], "payment status", limit=30).items) == 30


@pytest.mark.parametrize("query", ["the", "'; -- %s \\ {a,b} & | !", "\0 \ud800", "zebra " * 160])
def test_a_query_about_nothing_in_the_base_finds_nothing(base, add, query):
    add("invoices.txt", "Quarterly supplier invoices require two signatures before payment.")
    assert search([base.pk], query).items == []


def test_keywords_are_looked_up_while_the_query_is_embedded(base, add, monkeypatch):
    add("handbook.md", HANDBOOK)
    both_under_way = threading.Barrier(2, timeout=30)

    def meeting(step):
        def meet_and_run(*arguments):
            both_under_way.wait()
            return step(*arguments)

        return meet_and_run

    monkeypatch.setattr(embeddings, "embed", meeting(embeddings.embed))
    monkeypatch.setattr(bm25, "look_up", meeting(bm25.look_up))
    assert search([base.pk], "How do I get my money back?").items[0].heading == "Handbook > Refunds"


def test_a_process_that_cannot_load_the_model_searches_keywords_and_says_so(base, add, monkeypatch):
    add("handbook.md", HANDBOOK)
    monkeypatch.setattr(embeddings, "_models", {})
    monkeypatch.setattr(embeddings, "_failed_at", {base.embedding_model: math.inf})
    found = search([base.pk], "stolen")
    assert [hit.heading for hit in found.items] == ["Handbook > Laptops"]
    assert "Only keywords were searched" in found.warning


def test_the_skill_searches_only_the_bases_in_its_context(transactional_db, base, add):
    other = KnowledgeBase.objects.create(name="Payroll", embedding_model=EmbeddingModel.ENGLISH)
    add("public.txt", "Salaries are paid on the 25th.")
    add("private.txt", "Salaries of the board, record HR-7731.", to=other)

    def ask(*bases):
        context = SkillContext(user_id=1, agent_id=1, knowledge_base_ids=[found.pk for found in bases])
        return loop.run(registry.run("knowledge", "search_knowledge", {"query": "salaries HR-7731"}, context))

    def documents(*bases):
        return [item["document"] for item in ask(*bases)["structuredContent"]["items"]]

    assert documents(base) == ["public.txt"]
    assert documents(base, other) == ["private.txt", "public.txt"]
    assert ask()["isError"]
