"""Everything that an agent is made of, and what of it is broken."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from django.db.models import Count, Q
from django.urls import reverse
from django.utils.translation import gettext as _

from apps.accounts.models import Group
from apps.agents.models import Agent
from apps.core.wordings import shown
from apps.gateway.snapshot import Snapshot
from apps.knowledge.models import Document
from apps.pauses.models import EVERYTHING, Pause
from apps.policies.models import Policy
from apps.policies.outranking import exceptions_to
from apps.policies.rules import DENY, Rule
from apps.providers import schemas, tokens
from apps.providers.vocabulary import ToolSpec
from apps.servers.models import McpServer, Tool
from apps.square.outlook import Outlook, is_bound, outlook

MANY_SERVERS = 10
# Past this share of the context window, little is left for the conversation.
CROWDED = 0.5
MAX_NAMED = 5


@dataclass(frozen=True)
class Finding:
    code: str
    message: str
    # The admin page on which to put it right.
    link: str


@dataclass(frozen=True)
class Source:
    server: McpServer
    mode: str
    tools: list[Outlook]

    @property
    def tool_count(self) -> int:
        return sum(entry.offered for entry in self.tools)

    @cached_property
    def tokens(self) -> int:
        offered = (entry.tool for entry in self.tools if entry.offered)
        specs = (ToolSpec(t.wire_name, t.description, schemas.for_model(t.schema.definition)) for t in offered)
        return sum(map(tokens.estimate_tool, specs))


class Assembly:
    def __init__(self, config: Snapshot, agent: Agent) -> None:
        self.agent, entry = agent, config.agents[agent.pk]
        bound = [outlook(config, entry, tool) for tool in config.tools.values() if is_bound(entry, tool)]
        server_ids = entry.bindings.server_ids | {each.tool.server.id for each in bound}
        sources = [
            Source(
                server,
                "all" if server.pk in entry.bindings.whole_server_ids else "selected",
                [each for each in bound if each.tool.server.id == server.pk],
            )
            for server in McpServer.objects.filter(pk__in=server_ids).order_by("name", "pk")
        ]
        self.sources = [source for source in sources if source.tools or not source.server.is_built_in]
        self.servers = [source for source in self.sources if not source.server.is_built_in]
        self.tools = [each for each in bound if not each.tool.server.is_built_in]
        self.skills = [each for each in bound if each.tool.server.is_built_in]
        self.offered = {each.tool.wire_name for each in bound if each.offered}
        self.tool_count = len(self.offered)
        self.tool_tokens = sum(source.tokens for source in self.sources)
        self.knowledge_bases = list(
            agent.knowledge_bases.annotate(
                document_count=Count("documents"),
                failed_count=Count("documents", filter=Q(documents__status=Document.Status.FAILED)),
            ).order_by("name")
        )
        self.coverings = {config.rules_for(entry, each.tool) for each in bound}
        covering = {rule.id: rule for rules in self.coverings for rule in rules}
        rules = Policy.objects.filter(pk__in=covering).with_names()
        self.rules = sorted(rules, key=lambda policy: (-covering[policy.pk].rank, policy.pk))
        self.problems = [*self._pauses(), *self._model_problems(), *self._tool_problems(), *self._other_problems()]
        self.hints = list(self._hints())

    def _tab(self, name: str) -> str:
        return f"{reverse('admin:agents_agent_change', args=[self.agent.pk])}#{name}"

    def _square(self, server_id: int | None = None) -> str:
        return f"{reverse('square')}?agent={self.agent.pk}" + (f"&server={server_id}" if server_id else "")

    def _pauses(self) -> Iterator[Finding]:
        covering = EVERYTHING | Q(agent=self.agent) | Q(server__in=[source.server for source in self.sources])
        for pause in Pause.objects.filter(covering):
            yield Finding("paused", f"{pause}: {pause.reason}", reverse("admin:pauses_pause_changelist"))

    def _model_problems(self) -> Iterator[Finding]:
        if (card := self.agent.model) is None:
            return
        if card.error:
            error = shown(card.error, card.error_parts)
            message = _("The last test of the model %(name)s failed: %(error)s") % {"name": card, "error": error}
            yield Finding("model_error", message, reverse("admin:providers_modelcard_change", args=[card.pk]))
        if self.tool_tokens > card.context_tokens * CROWDED:
            message = _("The tool list takes more than half of the model's context window. Bind fewer tools.")
            yield Finding("tools_too_large", message, self._square())

    def _tool_problems(self) -> Iterator[Finding]:
        for source in self.sources:
            server = source.server
            if not (server.is_built_in or self.agent.mcp_enabled):
                continue
            page = reverse("admin:servers_mcpserver_change", args=[server.pk])
            if not server.enabled:
                yield Finding("server_disabled", _("%s is disabled.") % server, page)
                continue
            if server.error:
                error = shown(server.error["message"], server.error.get("parts"))
                message = _("%(name)s cannot be used: %(error)s") % {"name": server, "error": error}
                yield Finding("server_error", message, page)
            elif not source.tools:
                message = _("%s is bound, but none of its tools is.") % server
                yield Finding("no_tools", message, page if source.mode == "all" else self._square(server.pk))
            states = {
                Tool.State.CHANGED: _("%(server)s changed %(tools)s. Calls need approval until that is accepted."),
                Tool.State.NEW: _("%(server)s added %(tools)s. New tools are not offered until they are accepted."),
                Tool.State.REMOVED: _("%(server)s no longer offers %(tools)s."),
            }
            for state, text in states.items():
                if names := [each.tool.name for each in source.tools if each.tool.state == state]:
                    yield Finding(f"tool_{state}", text % {"server": server, "tools": _some(names)}, page)
            if names := [unusable["name"] for unusable in server.unusable_tools if source.mode == "all"]:
                text = _("%(server)s lists tools that cannot be used: %(tools)s.")
                yield Finding("tool_unusable", text % {"server": server, "tools": _some(names)}, page)

    def _other_problems(self) -> Iterator[Finding]:
        staffed = set(Group.objects.filter(members__is_active=True).values_list("pk", flat=True).distinct())
        for policy in self.rules:
            if policy.approver_group and policy.approver_group_id not in staffed:
                message = _("Nobody can approve for rule %(id)d: the group %(group)s has no active member.")
                link = reverse("admin:policies_policy_change", args=[policy.pk])
                yield Finding("no_approver", message % {"id": policy.pk, "group": policy.approver_group}, link)
        for base in self.knowledge_bases:
            link = reverse("admin:knowledge_knowledgebase_change", args=[base.pk])
            if base.failed_count:
                yield Finding("documents_failed", _("Some documents of %s could not be read.") % base, link)
            elif not base.document_count:
                yield Finding("no_documents", _("The knowledge base %s has no documents.") % base, link)
        for starter in self.agent.starters:
            if starter.get("tool") and starter["tool"] not in self.offered:
                message = _("The starter “%(label)s” calls %(tool)s, which the agent does not offer.") % starter
                yield Finding("starter_tool", message, self._tab("starters"))

    def _hints(self) -> Iterator[Finding]:
        agent = self.agent
        if agent.model is None:
            message = _("Without a model, this agent serves only outside MCP clients and direct tool calls.")
            yield Finding("no_model", message, self._tab("general"))
        if self.servers and not agent.mcp_enabled:
            message = _("MCP servers are switched off, so their tools are hidden and refused.")
            yield Finding("mcp_off", message, self._tab("servers"))
        elif len(self.servers) > MANY_SERVERS:
            message = _(
                "This agent has more than ten servers. Every request to the model pays for all their tools: "
                "choose single tools, or split the work between agents."
            )
            yield Finding("many_servers", message, self._square())
        yield from self._outranked_denials()
        if not self.sources:
            yield Finding("nothing_bound", _("This agent has no tools yet."), self._square())
        if agent.workspace_id is None and any(each.tool.server.code == "workspace" for each in self.skills):
            message = _("There is no default workspace, so each session or key must choose one.")
            yield Finding("no_workspace", message, self._tab("skills"))

    def _outranked_denials(self) -> Iterator[Finding]:
        exceptions: dict[Rule, set[int]] = defaultdict(set)
        for covering in self.coverings:
            for denial in (rule for rule in covering if rule.effect == DENY):
                exceptions[denial].update(rule.id for rule in exceptions_to(denial, covering))
        message = _("Rule %(id)d, “%(text)s”, is no guardrail, and these rules outrank it: %(rules)s.")
        for denial in sorted(exceptions, key=lambda rule: rule.id):
            if rules := ", ".join(f"#{pk}" for pk in sorted(exceptions[denial])):
                link = reverse("admin:policies_policy_change", args=[denial.id])
                yield Finding(
                    "outranked_denial", message % {"id": denial.id, "text": denial.text, "rules": rules}, link
                )


def _some(names: list[str]) -> str:
    return ", ".join(names[:MAX_NAMED]) + (f" (+{len(names) - MAX_NAMED})" if len(names) > MAX_NAMED else "")
