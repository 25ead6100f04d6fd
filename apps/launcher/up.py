"""`interlock up`: every part of Interlock under one supervisor."""

import os
import signal
import sys
import time
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module

from apps.launcher import banner, forked_roles, sizing
from apps.launcher.address import Address, answers
from apps.launcher.importing import collector_paused
from apps.launcher.local_model import LocalModel
from apps.launcher.ownership import own, start_private_servers
from apps.launcher.supervisor import Service
from config.home import Home

# -P keeps the current folder, which may have its own `config` or `apps`, off the import path.
INTERLOCK = [sys.executable, "-P", "-m", "apps.cli"]
HANDOVER_SECONDS = 20  # For a worker to pass its turns on before it is killed.
DRAIN_SECONDS = 3  # For open requests and running tasks. Whoever pressed Ctrl-C is waiting.
# What several roles use. Not Daphne, which makes its event loop as it is imported.
SHARED_MODULES = (
    "config.asgi",
    "apps.launcher.workers",
    "celery.apps.worker",
    "celery.bin.celery",
    "celery.worker.consumer",
    "kombu.transport.redis",
)


def run(address: Address, *, web: int | None, workers: int | None, model: LocalModel | None) -> None:
    """Run until Ctrl-C or SIGTERM."""
    _interrupt_on_signals()
    home = Home.current()
    url = os.environ.get("INTERLOCK_URL") or address.url
    # Our own environment, because the settings that the roles inherit are read here.
    os.environ.update(
        INTERLOCK_HOME=str(home.path),
        INTERLOCK_URL=url,
        INTERLOCK_TASK_DRAIN_SECONDS=str(DRAIN_SECONDS),
        DJANGO_SETTINGS_MODULE="config.settings",
        PYTHONUNBUFFERED="1",
    )
    admin_password = os.environ.pop("INTERLOCK_ADMIN_PASSWORD", "")
    password_file = home.path / "first-password"
    with suppress(KeyboardInterrupt), own(home, serving=address.url) as supervisor:
        address.listen().close()
        print(f"Starting Interlock in {home.path}", flush=True)
        start_private_servers(supervisor, home)
        first_start = {"INTERLOCK_ADMIN_PASSWORD": admin_password} | (model.start(supervisor, home) if model else {})
        if forked_roles.are_safe():
            _load_shared_code()
        supervisor.run(_role("prepare", "manage", "prepare", f"--password-file={password_file}", env=first_start))

        of_each = sizing.of_each(sizing.usable_cores(), sizing.free_connections(home.database_url()))
        web, workers = web or of_each, workers or of_each
        listening = [f"--host={address.host}", f"--port={address.port}", *(["--share-port"] if web > 1 else [])]
        for number in range(1, web + 1):
            supervisor.start(_role(f"web-{number}", "web", *listening, f"--drain-seconds={DRAIN_SECONDS}"))
        for number in range(1, workers + 1):
            supervisor.start(_role(f"worker-{number}", "worker"))
        supervisor.wait_until(lambda: answers(f"{address.url}/healthz"), f"{address.url}/healthz")
        # Nobody is waiting for these two, so they don't compete with the others for the processor.
        supervisor.start(_role("tasks", "worker", "--queue=tasks"))
        supervisor.start(_role("beat", "beat"))
        banner.show(url, address, password_file)
        while True:
            time.sleep(0.2)
            supervisor.restart_dead()
            home.short_path()  # Puts the link to the sockets back if a cleaner of /tmp took it.


def _role(name: str, *arguments: str, env: Mapping[str, str] | None = None) -> Service:
    return Service(name, [*INTERLOCK, *arguments], {**os.environ, **(env or {})}, grace=HANDOVER_SECONDS, may_fork=True)


def _load_shared_code() -> None:
    """The roles are forks of this process, so an import must not connect to anything or make up a process's name."""
    with collector_paused():
        for name in SHARED_MODULES:
            import_module(name)
        import_module("config.celery").app.loader.import_default_modules()


def _interrupt_on_signals() -> None:
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # As it is under nohup.
        numbers.append(signal.SIGHUP)

    def interrupt(*_: object) -> None:
        for number in numbers:  # An impatient second Ctrl-C must not cut the shutdown short.
            signal.signal(number, signal.SIG_IGN)
        with suppress(OSError):
            os.write(1, b"\nStopping Interlock\n")
        raise KeyboardInterrupt

    for number in numbers:
        signal.signal(number, interrupt)
