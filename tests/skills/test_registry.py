import asyncio
import subprocess
import sys

import pytest

from apps.manifests import exporter, format, reconciler
from apps.servers.models import Tool
from apps.skills import SkillContext, registry
from apps.skills.actions import synchronise
from tests.agents.support import make_server, tool
from tests.harness.waiting import wait_for

PLUG_IN = '''
import threading
from datetime import date
from typing import Annotated, Literal
from pydantic import Field
from apps.skills import SkillContext, SkillError, SkillSet, skill

office = SkillSet("office", name="Office")

@skill(office, read_only=True)
def book(
    context: SkillContext,
    day: date,
    json: Annotated[int, Field(ge=1, description="Seats.")] = 2,
    room: Literal["a", "b"] = "a",
) -> dict:
    """Book a room."""
    return {"weekday": day.weekday(), "seats": json, "user": context.user_id, "thread": threading.current_thread().name}

@skill(office)
async def fail(how: str) -> float:
    if how == "nan":
        return float("nan")
    raise SkillError("Try the other room.") if how == "politely" else KeyError("hunter2")

@skill(office)
def untyped(anything): ...

@skill(office, name="math_add")
def taken() -> None: ...
'''
BLOCKING = """
begun, released = [], threading.Event()

@skill(office)
def block() -> None:
    begun.append(1)
    released.wait()
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Installs a package with entry points, one of them broken."""
    info = tmp_path / "office-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: office\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[interlock.skills]\nbroken = no_such_module\noffice = office_skills\n")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def write(source=PLUG_IN):
        (tmp_path / "office_skills.py").write_text(source)
        sys.modules.pop("office_skills", None)
        registry.installed.cache_clear()

    write()
    yield write
    sys.modules.pop("office_skills", None)
    registry.installed.cache_clear()


def run(name, **arguments):
    return asyncio.run(registry.run("office", name, arguments, SkillContext(user_id=7, agent_id=1)))


def test_a_plug_ins_type_hints_become_its_schema(install, db):
    synchronise()
    book = tool("book")
    assert (book.description, book.read_only, book.server.name, book.server.transport_type) == (
        "Book a room.",
        True,
        "Office",
        4,
    )
    assert book.input_schema == {
        "type": "object",
        "additionalProperties": False,
        "required": ["day"],
        "properties": {
            "day": {"type": "string", "format": "date"},
            "json": {"type": "integer", "minimum": 1, "default": 2, "description": "Seats."},
            "room": {"type": "string", "enum": ["a", "b"], "default": "a"},
        },
    }


def test_what_is_broken_is_logged_and_the_rest_work(install, db, caplog):
    synchronise()
    assert sorted(Tool.objects.filter(server__code="office").values_list("name", flat=True)) == ["book", "fail"]
    assert tool("math_add").server.code == "samples"
    assert all(name in caplog.text for name in ("'broken'", "'untyped'", "'math_add'"))


def test_a_skill_set_never_takes_over_an_mcp_server(install, db):
    make_server("office", "send")
    synchronise()
    assert list(Tool.objects.filter(server__code="office").values_list("name", "state")) == [("send", "active")]


def test_a_blocking_skill_gets_typed_values_and_its_context_off_the_loop(install):
    result = run("book", day="2030-01-02", json=4)["structuredContent"]
    assert result.pop("thread").startswith("skill")
    assert result == {"weekday": 2, "seats": 4, "user": 7}
    assert run("book", day="2030-01-02", context={"user_id": 1})["isError"]


@pytest.mark.parametrize(
    ("name", "arguments", "says"),
    [
        ("fail", {"how": "politely"}, "Try the other room."),
        ("fail", {"how": "rudely"}, "internal error (KeyError)"),
        ("fail", {"how": "nan"}, "internal error (ValueError)"),
        ("book", {"day": "soon"}, "day: Input should be a valid date"),
        ("gone", {}, "not installed"),
    ],
)
def test_every_failure_is_an_error_result(install, name, arguments, says):
    result = run(name, **arguments)
    assert result["isError"]
    assert says in result["content"][0]["text"]
    assert "hunter2" not in str(result)


def test_one_users_blocked_skills_leave_threads_for_others_even_after_their_callers_give_up(install):
    install(PLUG_IN + BLOCKING)
    registry.installed()
    module = sys.modules["office_skills"]

    def block():
        return asyncio.create_task(registry.run("office", "block", {}, SkillContext(user_id=1, agent_id=1)))

    async def crowd_then_book():
        given_up = [block() for _ in range(70)]
        await asyncio.to_thread(wait_for, lambda: len(module.begun) >= 26)
        for task in given_up:
            task.cancel()
        await asyncio.wait(given_up)
        patient = [block() for _ in range(70)]
        booking = registry.run("office", "book", {"day": "2030-01-02"}, SkillContext(user_id=2, agent_id=1))
        assert not (await asyncio.wait_for(asyncio.create_task(booking), 30))["isError"]
        assert len(module.begun) == 26
        module.released.set()
        await asyncio.gather(*patient)

    try:
        asyncio.run(crowd_then_book())
    finally:
        module.released.set()
    assert len(module.begun) == 26 + 70


def test_a_start_keeps_the_administrators_choices_and_follows_the_code(install, db):
    synchronise()
    Tool.objects.filter(wire_name="math_add").update(read_only=False, enabled=False)
    book = tool("book")
    install("")
    synchronise()
    assert tool("book").state == "removed"
    install(PLUG_IN.replace(", read_only=True", "").replace("Book a room.", "Book and pay."))
    synchronise()
    returned = tool("book")
    assert (returned.pk, returned.state, returned.description) == (book.pk, "active", "Book and pay.")
    assert not returned.read_only
    assert returned.definition_hash != book.definition_hash
    assert (tool("math_add").read_only, tool("math_add").enabled) == (False, False)


def test_flow_follows_the_code_until_an_operator_edits_it(install, db):
    def start(flow, description="Book a room."):
        install(PLUG_IN.replace("read_only=True", f"flow={flow!r}").replace("Book a room.", description))
        synchronise()
        return tool("book").flow, tool("book").flow_is_stale

    by_room, by_day, own = {"targets": ["room"]}, {"targets": ["day"]}, {"targets": ["day"], "vouchedBy": "person"}
    assert start(None) == (None, False)
    assert start(by_room) == (by_room, False)
    assert start(by_day, "Book a hall.") == (by_day, False)
    Tool.objects.filter(wire_name="book").update(flow=own)
    assert start(by_room, "Book a hall.") == (own, False)
    assert start(by_room) == start(by_room) == (own, True)
    Tool.objects.filter(wire_name="book").update(flow=None)
    assert start(by_day) == (None, False)


@pytest.mark.parametrize("flow", [{"targets": ["rooms"]}, {"target": ["room"]}, {"targets": "room"}])
def test_a_skill_whose_flow_is_mistyped_is_left_out(install, flow, caplog):
    install(PLUG_IN.replace("read_only=True", f"flow={flow!r}"))
    assert "book" not in registry.installed()["office"].skills
    assert "'book'" in caplog.text


def test_every_built_in_tool_is_labelled_and_none_that_programs_call_has_a_target_to_hold_it_for(db):
    synchronise()
    assert not Tool.objects.filter(flow=None).exists()
    older = Tool.objects.filter(server__code__in=["samples", "workspace", "knowledge"])
    assert {each.name: each.flow for each in older if each.flow_in_force.checks_calls} == {
        "pay_supplier": {"targets": []}
    }


def test_an_export_names_only_the_flow_that_an_operator_has_edited(db):
    synchronise()
    assert exporter.snapshot()["skills"] == {}
    edited = {"cancel": {"flow": {"targets": ["task_id"]}}, "pay_supplier": {"flow": {}}}
    reconciler.apply(format.parse({"version": 1, "skills": edited}), {})
    synchronise()
    assert exporter.snapshot()["skills"] == edited
    reconciler.apply(format.parse({"version": 1, "skills": {}}), {}, prune=True)
    assert (tool("pay_supplier").flow, exporter.snapshot()["skills"]) == ({"targets": []}, {})


def test_a_plug_in_can_import_the_decorator_before_django_is_set_up():
    script = "import sys, apps.skills; sys.exit('django.db' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
