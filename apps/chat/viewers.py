"""Who has a stream open. One check a second serves all of them, so idle streams cost next to nothing."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from uuid import UUID

from django.contrib.sessions.models import Session as Login
from django.db import Error as DatabaseError
from django.db.models import F
from django.db.models.functions import Now

from apps.accounts.key_usage import note_use
from apps.accounts.models import Key, User
from apps.core import loop
from apps.core.db.prepared import Among, Param, Query
from apps.turns import broadcast
from apps.turns.models import Session

logger = logging.getLogger(__name__)

CHECK_SECONDS = 1

_WANTED = Among(F("pk"), Param("ids"))
_active_users = Query(lambda: User.objects.filter(_WANTED, is_active=True).order_by())
_valid_keys = Query(lambda: Key.objects.valid().filter(_WANTED).only("pk").order_by())
_valid_logins = Query(lambda: Login.objects.filter(_WANTED, expire_date__gt=Now()).only("pk"))


class Dismissed(Exception):
    """The viewer may no longer follow the session. `code` is the WebSocket close code."""

    SIGNED_OUT = 4401
    NO_SESSION = 4404

    def __init__(self, code: int, reason: str | None = None) -> None:
        self.code, self.reason = code, reason


@dataclass(frozen=True, slots=True, eq=False)
class Viewer:
    """A user, and the key or the login that they came with."""

    user: User
    key_id: int | None = None
    login_id: str | None = None


@dataclass(eq=False, slots=True)
class Watch:
    viewer: Viewer
    session_id: UUID
    inbox: broadcast.Inbox
    # The last event that the stream has, and the last that the database was seen to have.
    seq: int
    stored_seq: int = 0
    dismissal: int | None = None


_watches: set[Watch] = set()
_checker: asyncio.Task[None] | None = None


@contextmanager
def watching(watch: Watch) -> Iterator[None]:
    """Wakes the watch's inbox with None when it is dismissed or has missed events."""
    global _checker
    _watches.add(watch)
    if _checker is None or _checker.done():
        _checker = loop.spawn(_check_repeatedly())
    try:
        yield
    finally:
        _watches.discard(watch)


async def _check_repeatedly() -> None:
    while True:
        await asyncio.sleep(CHECK_SECONDS)
        if not (watches := list(_watches)):
            return
        # What was stored only just now is probably on its way.
        overdue = {watch for watch in watches if watch.stored_seq > watch.seq}
        try:
            await loop.in_thread(review, watches)
        except DatabaseError as error:
            logger.warning("Could not check the open streams: %s", error)
        for watch in watches:
            if watch.dismissal or watch in overdue:
                with suppress(asyncio.QueueFull):
                    watch.inbox.put_nowait(None)
        await broadcast.sessions().join()


def review(watches: list[Watch]) -> None:
    signed_in = still_signed_in({watch.viewer for watch in watches})
    rows = Session.objects.filter(pk__in={watch.session_id for watch in watches})
    sessions = {pk: (owner_id, seq) for pk, owner_id, seq in rows.values_list("pk", "user_id", "last_seq")}
    for watch in watches:
        user = signed_in.get(watch.viewer)
        owner_id, watch.stored_seq = sessions.get(watch.session_id, (None, 0))
        if user is None:
            watch.dismissal = Dismissed.SIGNED_OUT
        elif owner_id is None or not (owner_id == user.pk or user.sees_all_payloads):
            watch.dismissal = Dismissed.NO_SESSION


def still_signed_in(viewers: set[Viewer]) -> dict[Viewer, User]:
    """The viewers whose credentials still hold, each with their user as now stored."""
    users = {user.pk: user for user in _active_users(ids=list({viewer.user.pk for viewer in viewers}))}
    if key_ids := {viewer.key_id for viewer in viewers if viewer.key_id}:
        key_ids = {key.pk for key in _valid_keys(ids=list(key_ids))}
    for key_id in key_ids:
        note_use(key_id)
    if login_ids := {viewer.login_id for viewer in viewers if viewer.login_id}:
        login_ids = {login.pk for login in _valid_logins(ids=list(login_ids))}
    return {
        viewer: user
        for viewer in viewers
        if (user := users.get(viewer.user.pk))
        and (viewer.key_id in key_ids or (viewer.login_id in login_ids and _same_login(viewer.user, user)))
    }


def _same_login(then: User, now: User) -> bool:
    return (then.password, then.access_ended_at) == (now.password, now.access_ended_at)
