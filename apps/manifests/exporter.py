"""The stored configuration in the shape of the file: sorted, and without the values that are defaults."""

import hashlib
import re
from collections.abc import Iterable
from decimal import Decimal
from itertools import count
from pathlib import Path
from typing import Any

from django.db.models import Prefetch, QuerySet

from apps.accounts.models import Group, User
from apps.agents.ask_tools import code_asked_by
from apps.agents.models import Agent, ServerBinding
from apps.automations.models import Automation
from apps.core import jsontext
from apps.core.db.transactions import one_snapshot
from apps.core.tool_names import SUBAGENTS
from apps.knowledge.models import KnowledgeBase
from apps.manifests import format, references, server_rows, yamltext
from apps.manifests.models import RuleName
from apps.manifests.references import hidden
from apps.notifications.models import Webhook
from apps.policies.models import Policy
from apps.providers.models import ModelCard
from apps.sandbox.models import Sandboxed
from apps.servers.models import McpServer, Tool
from apps.servers.models.choices import Transport
from apps.servers.models.tool import PROMPT_PREFIX, RESOURCE_READ
from apps.turns.budgets.models import HOLDERS, Budget
from apps.workspaces.files import managed_folder
from apps.workspaces.models import Workspace

# Browsers end these fields' lines with CRLF, which YAML could show only as escapes on one long line.
PROSE_FIELDS = {"description", "instruction", "reason", "condition", "message"}
# Each with the right that its reader needs.
OPTIONAL_SECTIONS = {"webhooks": "notifications.view_webhook", "automations": "automations.view_automation"}
TRANSPORT_NAMES = {number: name for name, number in format.TRANSPORTS.items()}
AUTH_NAMES = {number: name for name, number in format.AUTH_TYPES.items()}
TOOL_COLUMNS = [
    "server",
    "kind",
    "name",
    "enabled",
    "read_only",
    "was_read_only",
    "labels",
    "flow",
    "declared_flow",
    "annotations",
]


def configuration(reader: User | None = None) -> dict[str, Any]:
    with one_snapshot():
        sections = references.with_references(snapshot(reader))
    for name, right in OPTIONAL_SECTIONS.items():
        if not sections[name] or (reader and not reader.has_perm(right)):
            # With an empty section, --prune would delete them all.
            del sections[name]
    if budgets := sections.pop("budgets"):
        sections["budgets"] = list(budgets.values())
    return sections


def export() -> str:
    return yamltext.dump_sections(configuration())


def snapshot(reader: User | None = None) -> dict[str, Any]:
    tools = Tool.objects.only(*TOOL_COLUMNS)
    rows = Prefetch("tools", Tool.of_any_kind.only(*TOOL_COLUMNS), "rows")
    servers = McpServer.objects.exclude(transport_type=Transport.BUILT_IN).prefetch_related(rows)
    workspaces = Workspace.objects.prefetch_related("groups", "task_types")
    agents = Agent.objects.select_related("model", "workspace").prefetch_related(
        "groups", "knowledge_bases", "server_bindings__server", Prefetch("server_bindings__selections__tool", tools)
    )
    skills = tools.filter(server__transport_type=Transport.BUILT_IN).exclude(state=Tool.State.REMOVED)
    return {
        "version": format.VERSION,
        "groups": _names(Group.objects.all()),
        "models": _sorted(
            (card.name, _entry(format.Model, card, api_key=hidden(card.api_key), headers=_secrets(card.headers)))
            for card in ModelCard.objects.all()
        ),
        "servers": _sorted((server.code, _server(server)) for server in servers),
        "skills": _sorted((tool.name, entry) for tool in skills if (entry := _skill(tool))),
        "workspaces": _sorted((workspace.name, _workspace(workspace)) for workspace in workspaces),
        "knowledgeBases": _sorted(
            (base.name, _entry(format.KnowledgeBase, base)) for base in KnowledgeBase.objects.all()
        ),
        "agents": _sorted((agent.code, _agent(agent)) for agent in agents),
        "rules": _sorted((name, rule_entry(policy)) for name, policy in named_rules().items()),
        "webhooks": _sorted((hook.name, _webhook(hook)) for hook in Webhook.objects.prefetch_related("groups")),
        "budgets": _sorted((key, _budget(budget)) for key, budget in keyed_budgets(Budget.objects.all()).items()),
        "automations": _sorted((automation_key(row), _automation(row)) for row in automations_for(reader)),
    }


def automations_for(reader: User | None) -> QuerySet[Automation]:
    return (Automation.objects.visible_to(reader) if reader else Automation.objects).select_related("user", "agent")


def automation_key(automation: Automation) -> str:
    return f"{automation.user.username}/{automation.name}"


def named_rules() -> dict[str, Policy]:
    """A rule that no file has named is named after what it says, so that it has one name in every installation."""
    given = dict(RuleName.objects.values_list("policy", "name"))
    policies = list(Policy.objects.with_names().order_by("pk"))
    named = {given[policy.pk]: policy for policy in policies if policy.pk in given}
    for policy in policies:
        if policy.pk not in given:
            words = [policy.agent.code if policy.agent else "all", policy.tool_name.replace("*", "any"), policy.effect]
            scope = [*words, policy.server and policy.server.code, comparable("condition", policy.condition)]
            # Not its maximum, so that raising that keeps the name.
            scope += [policy.quota.get(key) for key in ("window", "sum", "per") if policy.quota]
            digest = hashlib.sha256(jsontext.dumps(scope).encode()).hexdigest()[:6]
            stem = "-".join([*re.findall(r"\w+", " ".join(words).lower()[:100]), digest])
            names = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
            named[next(name for name in names if name not in named)] = policy
    return named


def keyed_budgets(budgets: QuerySet[Budget]) -> dict[str, Budget]:
    return {format.Budget(**_budget(budget)).key: budget for budget in budgets.select_related(*HOLDERS)}


def rule_entry(policy: Policy) -> dict[str, Any]:
    return _entry(
        format.Rule,
        policy,
        agent=policy.agent and policy.agent.code,
        server=policy.server and policy.server.code,
        approver_group=policy.approver_group and policy.approver_group.name,
    )


def bound_servers(agent: Agent) -> dict[str, Any]:
    return _sorted(
        (binding.server.code, format.ALL_TOOLS if binding.mode == ServerBinding.Mode.ALL else _selected(binding))
        for binding in agent.server_bindings.all()
        if not binding.server.is_built_in
    )


def trusted(tool: Tool) -> bool:
    """The administrator's choice, which a changed definition only suspends."""
    return tool.read_only or tool.was_read_only


def declared_read_only(skill: Tool) -> bool:
    return bool(skill.annotations.get("readOnlyHint"))


def comparable(field: str, value: Any) -> Any:
    if field == "flow" and value:
        return format.Flow(**value).column()
    if field == "sandbox":
        return format.Sandbox(**value).column()
    if field == "quota" and value:
        # In the file's order and without its defaults, whichever way PostgreSQL has sorted the keys.
        return format.Quota(**value).model_dump(exclude_defaults=True)
    return value.replace("\r\n", "\n") if field in PROSE_FIELDS else value


def _entry(kind: type[format.Entry], row: Any, **special: Any) -> dict[str, Any]:
    entry = {}
    for name, field in kind.model_fields.items():
        value = special[name] if name in special else comparable(name, getattr(row, name))
        if value and name in format.ADDRESSES:
            value = list(map(references.escaped, value)) if isinstance(value, list) else references.escaped(value)
        if value != field.default:
            entry[str(field.alias)] = _number(value) if isinstance(value, Decimal) else value
    return entry


def _server(server: Any) -> dict[str, Any]:
    settings: dict[str, dict[str, Any]] = {kind: {} for kind in Tool.Kind.values}
    for row in server.rows:
        if entry := _entry(type(server_rows.defaults(row.kind)), row, read_only=trusted(row)):
            settings[row.kind][row.name] = entry
    return _entry(
        format.Server,
        server,
        transport=TRANSPORT_NAMES[server.transport_type],
        inline_secrets=_secrets(server.inline_secrets),
        env_vars=_secrets(server.env_vars),
        headers=_secrets(server.headers),
        auth={"type": AUTH_NAMES[server.auth_type]} | _secrets(server.auth_config) if server.auth_type else None,
        sandbox=_sandbox(server),
        tools=_sorted(settings[Tool.Kind.TOOL].items()),
        resources=settings[Tool.Kind.RESOURCE].get(RESOURCE_READ),
        prompts=_sorted(
            (name.removeprefix(PROMPT_PREFIX), entry) for name, entry in settings[Tool.Kind.PROMPT].items()
        ),
    )


def _sandbox(row: Sandboxed) -> dict[str, Any] | None:
    return _entry(format.Sandbox, format.Sandbox(**row.sandbox)) or None


def _secrets(values: dict[str, str]) -> dict[str, Any]:
    return _sorted((name, hidden(text)) for name, text in values.items())


def _skill(tool: Tool) -> dict[str, Any]:
    as_declared = tool.read_only == declared_read_only(tool)
    flow = comparable("flow", tool.flow)
    flow = None if flow == comparable("flow", tool.declared_flow) else flow or {}
    return _entry(format.SkillSettings, tool, read_only=None if as_declared else tool.read_only, flow=flow)


def _workspace(workspace: Workspace) -> dict[str, Any]:
    path = Path(workspace.path)
    return _entry(
        format.Workspace,
        workspace,
        path=str(path.relative_to(managed_folder())) if path.is_relative_to(managed_folder()) else workspace.path,
        groups=_names(workspace.groups.all()),
        task_types=_sorted(
            (kind.name, _entry(format.TaskType, kind, sandbox=_sandbox(kind))) for kind in workspace.task_types.all()
        ),
    )


def _agent(agent: Agent) -> dict[str, Any]:
    built_in = [binding for binding in agent.server_bindings.all() if binding.server.is_built_in]
    asking = [binding for binding in built_in if binding.server.code == SUBAGENTS]
    return _entry(
        format.Agent,
        agent,
        model=agent.model and agent.model.name,
        groups=_names(agent.groups.all()),
        workspace=agent.workspace and agent.workspace.name,
        knowledge_bases=_names(agent.knowledge_bases.all()),
        servers=bound_servers(agent),
        skills=sorted(name for binding in built_in if binding not in asking for name in _selected(binding)),
        subagents=sorted(code_asked_by(name) for binding in asking for name in _selected(binding)),
    )


def _webhook(webhook: Webhook) -> dict[str, Any]:
    secrets = {"url": hidden(webhook.url), "secret": hidden(webhook.secret)}
    return _entry(format.Webhook, webhook, groups=_names(webhook.groups.all()), **secrets)


def _budget(budget: Budget) -> dict[str, Any]:
    user, group, agent = budget.user, budget.group, budget.agent
    return _entry(
        format.Budget, budget, user=user and user.username, group=group and group.name, agent=agent and agent.code
    )


def _automation(automation: Automation) -> dict[str, Any]:
    return _entry(format.Automation, automation, agent=automation.agent and automation.agent.code)


def _selected(binding: ServerBinding) -> list[str]:
    return _names(selection.tool for selection in binding.selections.all())


def _names(rows: Iterable[Any]) -> list[str]:
    return sorted(row.name for row in rows)


def _sorted(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    # In Python, because databases differ in their collation.
    return dict(sorted(pairs, key=lambda pair: pair[0]))


def _number(price: Decimal) -> int | float:
    return int(price) if price == int(price) else float(price)
