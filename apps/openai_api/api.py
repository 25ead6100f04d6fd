"""`/v1`: agents as the models of OpenAI's API."""

from typing import Any

from django.http import HttpResponseBase
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView

from apps.accounts.authentication import KeyAuthentication
from apps.agents.models import Agent
from apps.chat import sse
from apps.chat.api import viewer_of
from apps.core import jsontext
from apps.core.net.late_response import LateResponse
from apps.core.rest.json_formats import AnyAccept, JSONParser, JSONRenderer
from apps.openai_api import actions, errors, fields
from apps.openai_api.completions import Completion
from apps.openai_api.errors import Refusal

AGENT_WITH_CODE = "SELECT * FROM agents_agent WHERE code = %s"


class BodyWithFiles(JSONParser):
    limit = 32 << 20


class View(APIView):
    authentication_classes = [KeyAuthentication]
    content_negotiation_class: Any = AnyAccept
    metadata_class = None
    # OpenAI describes these routes, and their errors are not those of the REST API.
    schema = None

    def get_exception_handler(self) -> Any:
        return errors.handle_exception


class ModelsView(View):
    def get(self, request: Any) -> Response:
        agents = Agent.objects.usable_by(request.user).only("code", "name", "created_at").order_by("code")
        return Response({"object": "list", "data": list(map(_as_model, agents))})


class ModelView(View):
    def get(self, request: Request, code: str) -> Response:
        return Response(_as_model(_agent(request, code)))


class CompletionsView(View):
    parser_classes = [BodyWithFiles]

    def post(self, request: Any) -> HttpResponseBase:
        asked = fields.read(request.data)
        is_retrying = request.headers.get("X-Stainless-Retry-Count", "0") != "0"
        sender = actions.Sender(request.auth, request.headers.get("Idempotency-Key", ""), is_retrying)
        turn = actions.turn_for(asked, _agent(request, asked.agent_code), sender)
        completion = Completion(asked, turn, viewer_of(request))
        if asked.streams:
            response: HttpResponseBase = sse.response(completion.frames())
        else:
            response = LateResponse(completion.fill, JSONRenderer.media_type)
        response["X-Request-Id"], response["Interlock-Session-Id"] = str(turn.pk), str(turn.session_id)
        if asked.ignored:
            response["Interlock-Ignored-Fields"] = ", ".join(asked.ignored)
        return response


class NoSuchRoute(View):
    authentication_classes = []

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        raise Refusal(404, "Of OpenAI's API, Interlock has only /v1/models and /v1/chat/completions.", "unknown_url")


def _agent(request: Any, code: str) -> Agent:
    """One that is not shared with the user reads as one that does not exist."""
    for agent in Agent.objects.raw(AGENT_WITH_CODE, [jsontext.storable(code)]):
        if agent.is_usable_by(request.user):
            return agent
    sentence = f"No agent with the code {code[:100]!r} is shared with you. /v1/models lists those that are."
    raise Refusal(404, sentence, "model_not_found", param="model")


def _as_model(agent: Agent) -> dict[str, Any]:
    created = int(agent.created_at.timestamp())
    return {"id": agent.code, "object": "model", "created": created, "owned_by": "interlock", "name": agent.name}
