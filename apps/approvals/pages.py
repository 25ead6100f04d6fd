"""The inbox, which needs no admin access, and the cards that it, the chat and the admin fetch."""

import re
from typing import Any, cast

from django.contrib.auth.decorators import login_required
from django.core.paginator import Paginator
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from apps.accounts.models import User
from apps.approvals.cards import cards, short_cards, state_of
from apps.approvals.models import Approval
from apps.core.rest.queries import BadQuery, takes

PAGE_SIZE = 20
MAX_WATCHED = 100
ID = re.compile(r"\d{1,18}", re.ASCII)
WATCHED = re.compile(rf"({ID.pattern}):([\w.]*)", re.ASCII)


@login_required
@require_safe
@never_cache
@takes("view", "page")
def inbox(request: Any) -> HttpResponse:
    views, view = _views(request.user), request.GET.get("view") or "decide"
    if view not in views:
        raise BadQuery.for_value("view", view)
    page = Paginator(views[view], PAGE_SIZE).get_page(request.GET.get("page"))
    drawn = short_cards(cast(QuerySet[Approval], page.object_list), request.user)
    context = {"view": view, "page": page, "cards": drawn, "waiting": views["waiting"].count()}
    return render(request, "approvals/inbox.html", context)


@login_required
@require_safe
@never_cache
def changes(request: Any) -> HttpResponse:
    """The cards that a page must draw again or add. `shown` lists those it has, as `id:state`.

    Long arguments come only with the one card that is asked for as `whole`.
    """
    shown = {int(pk): state for pk, state in WATCHED.findall(request.GET.get("shown", ""))[:MAX_WATCHED]}
    visible = Approval.objects.visible_to(request.user)
    if whole := ID.fullmatch(request.GET.get("whole", "")):
        return render(request, "approvals/cards.html", {"cards": cards(visible.filter(pk=int(whole[0])), request.user)})
    wanted = [
        approval.pk
        for approval in visible.filter(pk__in=shown).defer("record__arguments")
        if state_of(approval) != shown[approval.pk]
    ]
    if (view := request.GET.get("view")) in ("decide", "waiting"):
        wanted += [pk for pk in _views(request.user)[view].values_list("pk", flat=True)[:PAGE_SIZE] if pk not in shown]
    drawn = short_cards(visible.filter(pk__in=wanted).order_by("pk"), request.user)
    return render(request, "approvals/cards.html", {"cards": drawn})


def _views(user: User) -> dict[str, QuerySet[Approval]]:
    mine = Approval.objects.visible_to(user).concerning(user)
    # Oldest first, so that a new card never moves the button that someone is about to press.
    return {
        "decide": mine.decidable_by(user).order_by("pk"),
        "waiting": mine.awaited_by(user).order_by("pk"),
        "history": mine.exclude(status=Approval.Status.PENDING).order_by("-pk"),
    }
