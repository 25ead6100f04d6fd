"""Ways to break real processes. Each may call `release`, which lets the held models and tools go on."""

import os
import signal

import redis

from tests.harness.waiting import is_running, wait_for

DEADLINE_SECONDS = 180


def signal_all(site, role, number):
    pids = wait_for(lambda: site.pids(role), DEADLINE_SECONDS)
    for pid in pids:
        os.kill(pid, number)
    return pids


def kill(role, number=signal.SIGKILL):
    def fault(site, release):
        pids = signal_all(site, role, number)
        if number != signal.SIGKILL:
            release()
        wait_for(lambda: not any(map(is_running, pids)), DEADLINE_SECONDS)

    return fault


def freeze_worker(site, release):
    """It wakes only after its leases have lapsed, to find its turns due to any worker."""
    pids = signal_all(site, "worker", signal.SIGSTOP)
    try:
        release()
        wait_for(lambda: not site.sql("SELECT 1 FROM turns_turn WHERE lease_token IS NOT NULL AND due_at > now()"))
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def wipe_redis(site, release):
    with redis.Redis.from_url(site.redis_url) as client:
        client.flushall()


FAULTS = {
    "kill -9 worker": kill("worker"),
    "SIGTERM worker": kill("worker", signal.SIGTERM),
    "freeze worker": freeze_worker,
    "kill -9 web": kill("web"),
    "kill -9 beat": kill("beat"),
    "wipe Redis": wipe_redis,
    "kill -9 Redis": kill("valkey"),
    "crash PostgreSQL": kill("postgres", signal.SIGQUIT),
}
