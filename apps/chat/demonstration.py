"""The demonstration of flow. Its agent and rule are added on request, so that no upgrade changes a configuration."""

from typing import cast

from django.db import transaction
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema
from rest_framework.exceptions import PermissionDenied
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.models import User
from apps.agents import seed
from apps.agents.demo_agent import DEMO
from apps.agents.models import Agent
from apps.chat import serializers
from apps.chat.api import viewer_of
from apps.core.errors import Conflict
from apps.core.models import Seeded, once
from apps.policies.seed import create_demo_rule
from apps.servers.models import McpServer
from apps.skills.sample_mail import sample_mail
from apps.turns import actions
from apps.turns.models import Session, Turn
from apps.turns.prompt import Prompt

PERMISSIONS = ("agents.add_agent", "policies.add_policy")
SEEDED = f"agent:{DEMO['code']}"

_demos = Agent.objects.filter(code=DEMO["code"])


def is_offered_to(user: User) -> bool:
    """Until someone deletes its agent."""
    return user.has_perms(PERMISSIONS) and (_demos.exists() or not Seeded.objects.filter(name=SEEDED).exists())


@transaction.atomic
def play(user: User, *, key_id: int | None = None) -> Turn:
    # Locked, so that two requests add one agent.
    mailbox = McpServer.objects.select_for_update(no_key=True).filter(code=sample_mail.code).first()
    if not (agent := _demos.first()) and mailbox and mailbox.is_built_in:
        once(SEEDED)
        create_demo_rule(agent := seed.create_agent(DEMO, seed.skills_of(mailbox.code)), mailbox)
    if not (agent and (labels := [starter["label"] for starter in agent.starters if starter.get("script")])):
        message = _("The demonstration needs the codes %(agent)s and %(server)s, and something else has one of them.")
        raise Conflict(message % {"agent": DEMO["code"], "server": sample_mail.code})
    session = actions.start_session(Session(user=user, agent=agent))
    return actions.accept_turn(session, Prompt(script=labels[0]), key_id=key_id)


class DemonstrationView(APIView):
    metadata_class = None

    @extend_schema(request=None, responses={202: serializers.StartedSerializer})
    def post(self, request: Request) -> Response:
        """Plays the scripted demonstration of flow in a new session. Adds its agent and rule if they are not there."""
        if not (user := cast(User, request.user)).has_perms(PERMISSIONS):
            raise PermissionDenied
        turn = play(user, key_id=viewer_of(request).key_id)
        return Response(serializers.StartedSerializer(turn).data, status=202)
