from django.contrib import admin
from django.contrib.auth.decorators import permission_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.translation import gettext as _
from django.views.decorators.http import require_GET

from apps.agents.models import Agent
from apps.policies.labels import effect_badge
from apps.policies.models import Policy
from apps.servers import badges
from apps.square.api import snapshot_with
from apps.square.assembly import Assembly

# A source with more tools starts folded.
MAX_UNFOLDED = 15


@require_GET
@permission_required("agents.view_agent", raise_exception=True)
def square(request: HttpRequest) -> HttpResponse:
    title = _("Tool square")
    context = {"title": title, "content_title": title, "agents": Agent.objects.order_by("name").only("name")}
    return render(request, "square/square.html", admin.site.each_context(request) | context)


@require_GET
@permission_required("agents.view_agent", raise_exception=True)
def assembly(request: HttpRequest, agent_id: int) -> HttpResponse:
    """The content of the Assembly tab on the agent's page."""
    agent = get_object_or_404(Agent, pk=agent_id)
    assembled = Assembly(snapshot_with(agent), agent)
    context = {
        "agent": agent,
        "assembly": assembled,
        "sources": [(source, badges.server_status(source.server)) for source in assembled.sources],
        "effect_badges": {effect: effect_badge(effect) for effect in Policy.Effect.values},
        "max_unfolded": MAX_UNFOLDED,
    }
    return render(request, "square/assembly.html", context)
