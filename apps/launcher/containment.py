"""The checks of what keeps a stdio server or a task away from Interlock's data."""

import os
from collections import defaultdict
from contextlib import suppress
from typing import Any

import psycopg
import redis
from django.conf import settings
from django.db import connection

from apps.core.invisibles import escaped
from apps.launcher.checks import Caution, Problem
from apps.sandbox import in_force
from apps.sandbox.confines import Confines
from apps.servers.models import McpServer
from apps.workspaces.models import TaskType

SECONDS = 10


def sandbox() -> str:
    servers = McpServer.objects.filter(transport_type=McpServer.Transport.STDIO).order_by("code")
    task_types = TaskType.objects.select_related("workspace").order_by("workspace__name", "name")
    # Each with its name, and whether anything may start it.
    guests = [(f"server {server.code}", server.confines, server.enabled) for server in servers]
    guests += [(f"task type {kind.workspace}/{kind}", kind.confines, True) for kind in task_types]
    refused, off = defaultdict(list), []
    for name, confines, enabled in guests:
        if confines.off:
            off.append(name)
        elif enabled and (refusal := in_force.describe(confines).refusal):
            refused[refusal].append(name)

    troubles = [f"Cannot start {_listed(names)}. {refusal}" for refusal, names in refused.items()]
    troubles += [f"It is off for {_listed(off)}, which can read the secret key."] if off else []
    default = in_force.describe(Confines())
    if refused:
        raise Problem(" ".join(troubles))
    if default.refusal:
        raise Caution(" ".join([*troubles, default.refusal]))
    kept = [confines for _name, confines, _enabled in guests if not confines.off]
    files, hosts = sum(each.narrows_files for each in kept), sum(each.hosts is not None for each in kept)
    summary = f"{default.means} confines {len(kept)} of {len(guests)}, {files} with named paths, {hosts} with hosts"
    if off:
        raise Caution(" ".join([f"{summary}.", *troubles]))
    return summary


def passwords() -> str:
    servers = [("PostgreSQL", "DATABASE_URL", _postgres_is_open), ("Redis", "REDIS_URL", _redis_is_open)]
    cautions = [
        f"{name} asks for no password, so a stdio server or task can log in: "
        + (f"require one, and put it in {variable}." if os.environ.get(variable) else "restart `interlock up`.")
        for name, variable, is_open in servers
        if is_open()
    ]
    if cautions:
        raise Caution(" ".join(cautions))
    return "neither PostgreSQL nor Redis answered without one"


def _postgres_is_open() -> bool:
    ours = connection.get_connection_params()
    address: dict[str, Any] = {name: ours[name] for name in ("host", "port", "user", "dbname") if name in ours}
    with suppress(psycopg.OperationalError):
        nowhere = os.path.join(os.devnull, "none")
        psycopg.connect(**address, password="", passfile=nowhere, connect_timeout=SECONDS).close()
        return True
    return False


def _redis_is_open() -> bool:
    address = redis.connection.parse_url(settings.REDIS_URL) | {"username": None, "password": None}
    pool = redis.ConnectionPool(**address | {"socket_timeout": SECONDS})
    with suppress(redis.RedisError), redis.Redis.from_pool(pool) as client:
        return bool(client.ping())
    return False


def _listed(names: list[str]) -> str:
    return escaped(", ".join(names))
