"""From a new installation to a governed call on a server of one's own."""

from dataclasses import dataclass

from django.urls import reverse
from django.utils.translation import gettext as _

from apps.accounts.models import User
from apps.agents.models import Agent, ServerBinding
from apps.agents.seed import SAMPLE
from apps.approvals.models import Approval
from apps.audit.models import CallRecord, ToolTally
from apps.chat import demonstration
from apps.providers.models import ModelCard
from apps.servers.models import McpServer, Tool


@dataclass(frozen=True)
class Step:
    done: bool
    title: str
    text: str
    action: str
    link: str


def demo_link(user: User) -> str | None:
    """To the page that offers it."""
    is_offered = demonstration.is_offered_to(user) and Agent.objects.filter(code=SAMPLE["code"]).exists()
    return f"{reverse('chat')}?agent={SAMPLE['code']}" if is_offered else None


def steps() -> list[Step]:
    """Empty once the last step, a call to the team's own server, has been made."""
    own_servers = McpServer.objects.exclude(transport_type=McpServer.Transport.BUILT_IN)
    if ToolTally.objects.filter(tool_id__in=Tool.objects.filter(server__in=own_servers).values("pk")).exists():
        return []
    return [
        Step(
            CallRecord.objects.exists(),
            _("Make a governed call"),
            _("The sample agent's starter buttons run real tools through the gateway, even with no model."),
            _("Open the chat"),
            reverse("chat"),
        ),
        Step(
            Approval.objects.filter(decider_id__isnull=False).exists(),
            _("Decide an approval"),
            _("Let the sample agent pay a supplier more than 1,000. A rule holds the call until you decide."),
            _("Open the chat"),
            reverse("chat"),
        ),
        Step(
            ModelCard.objects.exists(),
            _("Add a model"),
            _("Anthropic, OpenAI or a local server. Outside agents, such as Claude Code, bring their own."),
            _("Add a model"),
            reverse("admin:providers_modelcard_add"),
        ),
        Step(
            own_servers.filter(status=McpServer.Status.CONNECTED).exists(),
            _("Connect an MCP server"),
            _("Enter its address or command, or import your MCP client's configuration."),
            _("Go to servers"),
            reverse("admin:servers_mcpserver_changelist"),
        ),
        Step(
            ServerBinding.objects.filter(server__in=own_servers).exists(),
            _("Give its tools to an agent"),
            _("Tick the tools. Those that you confirm as read-only run at once; the others ask first."),
            _("Open the tool square"),
            reverse("square"),
        ),
        Step(
            False,
            _("Call one of them"),
            _("From the chat, or from your own MCP client with an agent key."),
            _("Connect a client"),
            "/me",
        ),
    ]
