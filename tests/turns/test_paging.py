"""No page of a session grows with its payloads, and together the pages hold everything."""

import json

import pytest

from apps.chat import streams
from apps.turns import exports, page_sizes
from apps.turns.models import Session

PAGE_BYTES = 20_000


@pytest.fixture
def pages(session, say, api_as, monkeypatch):
    monkeypatch.setattr(page_sizes, "PAGE_BYTES", PAGE_BYTES)
    for length in (1000, 1000, 8000, 1000):
        say(session, call={"tool": "bank__echo", "arguments": {"text": "x" * length}})

    def follow(path):
        while path:
            response = api_as(session.user).get(path)
            assert (response.status_code, len(response.content) < 2 * PAGE_BYTES) == (200, True)
            yield response.json()
            path = response.json()["next"]

    return lambda suffix: list(follow(f"/api/session/{session.pk}/{suffix}"))


def test_messages_come_in_pages(session, pages):
    found = pages("messages")
    assert [item["id"] for page in found for item in page["items"]] == [message.pk for message in session.history()]
    assert (len(found) > 1, {page["total"] for page in found}) == (True, {12})


def test_a_transcript_has_fewer_turns_if_they_are_large_and_one_that_fits_no_page_takes_several(session, pages):
    groups = [pages("transcript")]
    while before := groups[-1][0]["before"]:
        groups.append(pages(f"transcript?before={before}"))
    assert [len(group) > 1 for group in groups][:3] == [False, True, False]
    seqs = [event["seq"] for group in reversed(groups) for page in group for event in page["events"]]
    assert seqs == list(range(1, session.events.count() + 1))


def test_a_stream_replays_a_page_of_bytes_at_a_time(session, pages):
    assert 0 < len(str(streams._read_events(session.pk, 0, session.events.count()))) < 2 * PAGE_BYTES


def test_the_admins_transcript_leads_to_what_did_not_fit(session, pages, client, make_user):
    client.force_login(make_user(is_superuser=True))
    path, last = f"/admin/turns/session/{session.pk}/change/", session.turns.latest("position")
    latest = client.get(path).text
    assert ("x" * 8000 in latest, f'href="?before={last.position}"' in latest) == (False, True)
    assert "x" * 8000 in client.get(path, {"before": last.position}).text
    assert client.get(path, {"before": "soon"}).status_code == 400


def test_an_export_that_is_read_in_pages_is_whole(session, pages):
    exported = json.loads("".join(exports.as_json(Session.objects.get())))
    assert [len(turn["blocks"][1]["input"]["text"]) for turn in exported["turns"]] == [1000, 1000, 8000, 1000]
