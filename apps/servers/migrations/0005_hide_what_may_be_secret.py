"""Encrypts what an address holds that is not plainly harmless, and takes it out of everything that repeats it.

What a server is sent stays the same to the letter, so its approvals and sign-ins stay valid.

It borrows the installed version's guess of what is secret, since a later guess is a better one. The stored form is fixed
here, and the guess is checked against it, so no later change can alter what a server is sent.
"""

import json
import re
from collections import defaultdict

from django.db import migrations

from apps.servers import inline_secrets
from apps.servers.inline_secrets import Address
from apps.servers.redaction import Redactor

MARKER = re.compile(r"\[secret:([\w.-]+)\]")
PLAIN = "[plain]"
# An import listed the placeholders in a server's description, as in (${A}, ${B:=default}).
LISTED_DEFAULT = re.compile(r"(?:(?<=\()|(?<=\}, ))\$\{(\w+):?[-=?+][^{}]*\}(?=[),])")
MAX_ADDRESS_LENGTH = 2000
MAX_TITLE_LENGTH = 200


def hide_secrets(apps, schema_editor):
    about_servers = {"content_type__app_label": "servers", "content_type__model": "mcpserver"}
    servers = apps.get_model("servers", "McpServer").objects.all()
    history = apps.get_model("auditlog", "LogEntry").objects.filter(**about_servers)
    admin_log = apps.get_model("admin", "LogEntry").objects.filter(**about_servers)

    # By the server's id, as the logs write it. Those of deleted servers and earlier values count too.
    hidden = defaultdict(list)
    for server in servers:
        hidden[str(server.pk)] += _hide_in_server(server)
        server.description = _without_defaults(server.description)
        server.save(update_fields=["endpoint", "command", "args", "inline_secrets", "description"])
    for entry in history.iterator():
        hidden[entry.object_pk] += _hide_in_changes(entry.changes or {})
        entry.save(update_fields=["changes"])

    for pk, secrets in hidden.items():
        redactor = Redactor.of([], {}, set(secrets))
        for server in servers.filter(pk=pk):
            server.description, server.stderr_tail = (
                redactor.data(server.description),
                redactor.text(server.stderr_tail),
            )
            server.error = server.error and server.error | {"message": redactor.text(server.error["message"])}
            server.checks = [check | {"detail": redactor.text(check["detail"])} for check in server.checks]
            server.save(update_fields=["description", "stderr_tail", "error", "checks"])
        for entry in history.filter(object_pk=pk).iterator():
            entry.changes, entry.object_repr = redactor.data(entry.changes), redactor.data(entry.object_repr)
            entry.save(update_fields=["changes", "object_repr"])
        for entry in admin_log.filter(object_id=pk).iterator():
            entry.object_repr = redactor.data(entry.object_repr)[:MAX_TITLE_LENGTH]
            entry.change_message = redactor.data(entry.change_message)
            entry.save(update_fields=["object_repr", "change_message"])


def _hide_in_server(server):
    before = Address(server.endpoint, server.command, server.args)
    sent = [_filled(text, server.inline_secrets) for text in before.texts]
    shown, found = inline_secrets.lift(before)
    secrets = server.inline_secrets | found
    texts = shown.texts
    for index, text in enumerate(shown.texts):
        # It would be sent otherwise, holds a tag as mere text, or no longer fits in its column.
        if _filled(text, secrets) != sent[index] or PLAIN in text or (index < 2 and len(text) > MAX_ADDRESS_LENGTH):
            texts[index], secrets[f"text-{index}"] = f"[secret:text-{index}]", sent[index]
    server.endpoint, server.command, server.args = shown = Address.of(texts)
    server.inline_secrets = {name: secrets[name] for text in texts for name in MARKER.findall(text) if name in secrets}
    return inline_secrets.hidden_values(shown, server.inline_secrets)


def _filled(text, secrets):
    return MARKER.sub(lambda marker: secrets.get(marker[1], marker[0]), text)


def _without_defaults(description):
    return LISTED_DEFAULT.sub(r"${\1}", description)


def _hide_in_changes(changes):
    """The history holds each changed field as a pair of texts, before and after, and a list as its JSON."""
    if "description" in changes:
        changes["description"] = [_without_defaults(text) for text in changes["description"]]
    hidden = []
    for side in (0, 1):
        texts = {field: changes[field][side] for field in ("endpoint", "command", "args") if field in changes}
        args = json.loads(texts["args"]) if texts.get("args", "").startswith("[") else []
        shown, found = inline_secrets.lift(Address(texts.get("endpoint", ""), texts.get("command", ""), args))
        for field, value in shown._asdict().items():
            if found and value:
                changes[field][side] = json.dumps(value) if field == "args" else value
        hidden += inline_secrets.hidden_values(shown, found)
    return hidden


class Migration(migrations.Migration):
    dependencies = [
        ("servers", "0004_isolate_users"),
        ("admin", "0003_logentry_add_action_flag_choices"),
        ("auditlog", "0017_add_actor_email"),
    ]

    operations = [migrations.RunPython(hide_secrets, migrations.RunPython.noop)]
