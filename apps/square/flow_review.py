"""The flow of a whole server: what is proposed for its tools, saving it, and the rule that lets guarded tools run."""

from collections.abc import Sequence

from django.db.models import QuerySet

from apps.servers.definitions import Definition
from apps.servers.flow_proposals import Proposal, propose
from apps.servers.models import McpServer, Tool
from apps.square import result_shapes


def reviewable(server: McpServer) -> QuerySet[Tool]:
    """The flow of a new or changed tool waits until its definition has been accepted."""
    return server.tools.filter(state=Tool.State.ACTIVE).order_by("name", "pk")


def proposals(tools: Sequence[Tool]) -> dict[int, Proposal]:
    """For tools of one server, by id."""
    shapes = result_shapes.recorded(tools)
    return {
        tool.pk: propose(
            tool.name, Definition.accepted(tool), read_only=tool.read_only, recorded=shapes.get(tool.pk, ())
        )
        for tool in tools
    }
