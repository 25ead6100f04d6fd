from typing import Any
from uuid import UUID, uuid5

from django.db.models import QuerySet
from django_filters import rest_framework as filters
from drf_spectacular.utils import extend_schema
from rest_framework import exceptions
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.accounts.models import Key
from apps.agents.models import Agent
from apps.audit.models import CallRecord
from apps.audit.serializers import CallRecordSerializer
from apps.core import jsontext, loop, tracing
from apps.core.api import DestroyMixin, ReadOnlyViewSet, ViewSet
from apps.core.errors import Conflict
from apps.core.filters import IdFilter
from apps.core.serializers import valid
from apps.gateway import actions, calls, catalogue, database, serializers
from apps.gateway.context import CallContext
from apps.gateway.models import LONG_COLUMNS, Approval, Grant
from apps.workspaces.models import Workspace

IDEMPOTENCY_KEYS = UUID("6f1d3c52-7b0e-4c8a-9a41-2d5e8b7c9f10")


class ServiceUnavailable(exceptions.APIException):
    status_code = 503
    wait = 2


class ApprovalFilter(filters.FilterSet):
    status = filters.ChoiceFilter(choices=Approval.Status.choices)
    agentId = IdFilter("record__agent_id")
    requesterId = IdFilter("requester_id")
    sessionId = filters.UUIDFilter("session_id")


class ApprovalViewSet(ReadOnlyViewSet):
    """Everyone sees what they asked for or may decide. Operators see all, without others' arguments."""

    queryset = Approval.objects.order_by("-pk")
    serializer_class = serializers.ApprovalSerializer
    filterset_class = ApprovalFilter
    search_fields = ["record__tool_name", "record__caller_name", "agent_name", "reason"]
    long_columns = LONG_COLUMNS
    open_actions = frozenset({"list", "retrieve", "count", "approve", "reject"})

    def get_queryset(self) -> QuerySet[Approval]:
        approvals: Any = super().get_queryset()
        return approvals if getattr(self, "swagger_fake_view", False) else approvals.visible_to(self.user)

    @extend_schema(responses=serializers.ApprovalCountSerializer)
    @action(detail=False)
    def count(self, request: Request) -> Response:
        return Response({"pending": Approval.objects.decidable_by(self.user).count()})

    @extend_schema(request=serializers.ApproveSerializer)
    @action(detail=True, methods=["post"], filter_backends=[])
    def approve(self, request: Request, pk: str) -> Response:
        """Give your sign-offs. The last one lets the call run, once. 409 if none is left for you to give."""
        actions.approve(self.get_object(), user=self.user, **valid(serializers.ApproveSerializer, request.data))
        return self.retrieve(request)

    @extend_schema(request=serializers.RejectSerializer)
    @action(detail=True, methods=["post"], filter_backends=[])
    def reject(self, request: Request, pk: str) -> Response:
        """409 if the approval is no longer pending."""
        actions.reject(self.get_object(), user=self.user, **valid(serializers.RejectSerializer, request.data))
        return self.retrieve(request)


class GrantFilter(filters.FilterSet):
    agentId = IdFilter("agent_id")
    toolId = IdFilter("tool_id")


class GrantViewSet(DestroyMixin, ReadOnlyViewSet):
    """What "Always allow" makes. DELETE revokes one."""

    queryset = Grant.objects.select_related("tool").order_by("-pk")
    serializer_class = serializers.GrantSerializer
    filterset_class = GrantFilter
    search_fields = ["tool__name", "agent__name", "granted_by"]


class AgentToolsViewSet(ViewSet):
    queryset = Agent.objects.all()
    filter_backends = []
    pagination_class = None
    open_actions = frozenset({"call", "offered_tools"})

    def get_queryset(self) -> QuerySet[Agent]:
        agents: Any = super().get_queryset()
        return agents if getattr(self, "swagger_fake_view", False) else agents.usable_by(self.user)

    def handle_exception(self, exc: Exception) -> Response:
        return super().handle_exception(ServiceUnavailable(str(exc)) if isinstance(exc, database.Unavailable) else exc)

    @extend_schema(request=serializers.AgentCallSerializer, responses=CallRecordSerializer)
    @action(detail=True, methods=["post"])
    def call(self, request: Request, pk: str) -> Response:
        """Call one of the agent's tools through the gateway. The answer is the call's record, whatever its status.

        A call that is `pending_approval` runs when the same request is sent again after it is approved.
        """
        agent, body = self.get_object(), valid(serializers.AgentCallSerializer, request.data)
        workspace_id = body.get("workspace_id")
        if workspace_id and not Workspace.objects.usable_by(self.user).filter(pk=workspace_id).exists():
            raise exceptions.ValidationError({"workspaceId": ["There is no such workspace that you may use."]})
        name = body.get("idempotency_key")
        call_id = uuid5(IDEMPOTENCY_KEYS, f"{self.user.pk} {agent.pk} {name}") if name else None
        context, arguments = self._context(agent, workspace_id), jsontext.dumps(body["arguments"])
        outcome = loop.run(calls.call_tool(context, body["tool"], arguments, call_id=call_id))
        if outcome.record_id is None:
            raise Conflict(f"Sign in to this tool's server first, at {outcome.sign_in_url}")
        record = CallRecordSerializer(CallRecord.objects.get(pk=outcome.record_id), context={"request": request})
        return Response(record.data, headers={"Retry-After": str(outcome.retry_after)} if outcome.retry_after else None)

    @extend_schema(responses=serializers.OfferedToolSerializer(many=True))
    @action(detail=True, url_path="offered-tools")
    def offered_tools(self, request: Request, pk: str) -> Response:
        """The tools that this agent offers to you."""
        tools = loop.run(catalogue.offered_tools(self._context(self.get_object())))
        return Response(serializers.OfferedToolSerializer(tools, many=True).data)

    def _context(self, agent: Agent, workspace_id: int | None = None) -> CallContext:
        key = self.request.auth if isinstance(self.request.auth, Key) else None
        return CallContext(
            user_id=self.user.pk,
            agent_id=agent.pk,
            key_id=key.pk if key else None,
            workspace_id=workspace_id or (key.workspace_id if key else None),
            traceparent=tracing.current.get(),
        )
