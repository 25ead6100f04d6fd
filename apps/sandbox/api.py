from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.rest.serializers import valid
from apps.core.rest.viewsets import ModelViewSet
from apps.sandbox import actions
from apps.sandbox.serializers import RefusedHostSerializer


class SandboxedViewSet(ModelViewSet):
    @extend_schema(request=RefusedHostSerializer, responses={204: None})
    @action(detail=True, methods=["post"], url_path="allow-host", filter_backends=[])
    def allow_host(self, request: Request, pk: str) -> Response:
        """Adds one of `refusedHosts` to `sandbox.hosts`. 409 if it is neither among those nor added already."""
        row, host = self.get_object(), valid(RefusedHostSerializer, request.data)["host"]
        actions.allow_host(row, host, user=self.user, save=self.get_serializer().store)  # type: ignore[attr-defined]
        return Response(status=204)

    @extend_schema(responses={204: None})
    @action(detail=True, methods=["delete"], url_path="refused-hosts", filter_backends=[])
    def forget_refused_hosts(self, request: Request, pk: str) -> Response:
        """Empties `refusedHosts`. The hosts stay refused."""
        actions.forget_refusals(self.get_object(), user=self.user)
        return Response(status=204)
