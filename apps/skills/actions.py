"""Keeps the built-in server and tool rows equal to the code."""

import logging

from django.db import transaction

from apps.core.tool_names import SUBAGENTS
from apps.servers.definitions import Definition
from apps.servers.models import McpServer, Tool
from apps.servers.signals import definition_changed
from apps.skills import registry
from apps.skills.type_hints import Skill

logger = logging.getLogger(__name__)


@transaction.atomic
def synchronise() -> None:
    """Rows of a skill that is gone become `removed`, so its bindings and rules are there if it returns."""
    present = []
    for skill_set in registry.installed().values():
        server, _ = McpServer.objects.get_or_create(
            code=skill_set.code,
            defaults={
                "name": skill_set.name,
                "description": skill_set.description,
                "transport_type": McpServer.Transport.BUILT_IN,
                "status": McpServer.Status.CONNECTED,
            },
        )
        if not server.is_built_in:
            logger.error("The skill set %r is left out: an MCP server has that code.", skill_set.code)
            continue
        _update(server, name=skill_set.name, description=skill_set.description)
        present += [tool.pk for skill in skill_set.skills.values() if (tool := _store(server, skill))]
    built_in = Tool.objects.filter(server__transport_type=McpServer.Transport.BUILT_IN)
    for tool in built_in.exclude(pk__in=present).exclude(server__code=SUBAGENTS):
        _update(tool, state=Tool.State.REMOVED)


def _store(server: McpServer, skill: Skill) -> Tool | None:
    definition = Definition(
        skill.description, skill.input_schema, skill.output_schema, {"readOnlyHint": skill.read_only}
    )
    fields = {**vars(definition), "definition_hash": definition.hash}
    # A skill has none, and writing that would count as a change.
    del fields["extras"]
    tool = server.tools.filter(name=skill.name).first()
    if tool is None:
        if Tool.of_any_kind.filter(wire_name=skill.name).exists():
            logger.error("The skill %r of the set %r is left out: another tool has that name.", skill.name, server.code)
            return None
        declared = {"read_only": skill.read_only, "flow": skill.flow, "declared_flow": skill.flow}
        return server.tools.create(name=skill.name, wire_name=skill.name, **declared, **fields)
    has_changed = tool.definition_hash != definition.hash
    if has_changed:
        definition_changed.send(McpServer, server_id=server.pk, tool_ids=[tool.pk])
    # The administrator's choice stands, unless the code has taken back its promise to be read-only.
    began_to_write = tool.annotations.get("readOnlyHint") and not skill.read_only
    read_only = tool.read_only and not began_to_write
    _update(tool, state=Tool.State.ACTIVE, read_only=read_only, **fields)
    _label(tool, skill, has_changed=has_changed)
    return tool


def _label(tool: Tool, skill: Skill, *, has_changed: bool) -> None:
    """An operator's own `flow` stands. It was written for the old definition, so a new one needs it confirmed."""
    flow = skill.flow if tool.flow == tool.declared_flow else tool.flow
    is_stale = flow not in (None, skill.flow) and (has_changed or tool.flow_is_stale)
    # Not dated, so that an upgrade which only brings labels does not pass for an edit of every tool.
    _update(tool, dated=False, flow=flow, declared_flow=skill.flow, flow_is_stale=is_stale)


def _update(row: McpServer | Tool, *, dated: bool = True, **values: object) -> None:
    changes = {name: value for name, value in values.items() if getattr(row, name) != value}
    for name, value in changes.items():
        setattr(row, name, value)
    if changes:
        row.save(update_fields=[*changes, "updated_at"] if dated else list(changes))
