import threading

from apps.policies.language import sql


def test_sql_is_judged_off_the_event_loop_and_only_a_read_runs(world, upstream, monkeypatch):
    threads, judge = set(), sql.is_read_only
    monkeypatch.setattr(sql, "is_read_only", lambda text: threads.add(threading.current_thread().name) or judge(text))
    world.rule("DENY", "look", condition="!sqlReadOnly(args.text)")
    statuses = [world.call("look", {"text": text}).status for text in ("SELECT 1", "SELECT 1; DELETE FROM t")]
    assert statuses == ["succeeded", "denied"]
    assert {name.partition("_")[0] for name in threads} == {"judging"}
