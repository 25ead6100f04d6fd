"""Turns a view of the files into a Landlock ruleset and a seccomp filter, for a machine without namespaces."""

import errno
import os
import socket
import stat
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import landlockpy
from landlockpy import AccessFS, AccessNet, Ruleset, Scope
from seccompy import ArgCmp, CmpOp, Filter, FilterFlag
from seccompy.syscalls import syscall_nr

from apps.sandbox.view import Access, View, is_below

# The last version that added a right to files.
NEWEST = 9
READ = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE | AccessFS.RESOLVE_UNIX
RIGHTS = {Access.NONE: AccessFS.NONE, Access.READ: READ, Access.WRITE: landlockpy.fs_for_abi(NEWEST)}
OF_FILES = (READ & ~AccessFS.READ_DIR) | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.IOCTL_DEV
DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "shm")]
# Chromium writes in /proc to set up its own sandbox. Root could change the kernel's settings there.
KERNEL = {"/dev": Access.NONE, "/proc": Access.WRITE if os.geteuid() else Access.READ}
KERNEL |= dict.fromkeys(DEVICES, Access.WRITE)

GUARDS_TRUNCATION, GUARDS_SIGNALS = 3, 6
SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
# Each has the kernel send SIGIO to a process of the caller's choice.
SETTING_OWNERS = (("fcntl", 8), ("fcntl", 15), ("ioctl", 0x8901), ("ioctl", 0x8902))
IS_X86 = os.uname().machine == "x86_64"
# Its mark, and the numbers of its ioctl, rt_sigqueueinfo and rt_tgsigqueueinfo.
X32, X32_OWN_NUMBERS = 0x40000000, (514, 524, 536)


class Refusal(NamedTuple):
    call: str
    error: int
    conditions: tuple[ArgCmp, ...] = ()


def ruleset(view: View, version: int, offline: bool) -> Ruleset:
    scopes = Scope.SIGNAL | (Scope.ABSTRACT_UNIX_SOCKET if offline else Scope.NONE)
    rules = Ruleset(
        handled_fs=landlockpy.fs_for_abi(min(version, NEWEST)),
        handled_net=AccessNet.NONE,
        scoped=scopes & landlockpy.scope_for_abi(version),
    )
    layers = view.layers | KERNEL

    def allow(path: str, access: Access, stricter: list[str]) -> None:
        """Landlock can only allow, so a folder that holds something stricter is allowed entry by entry."""
        stricter = [other for other in stricter if other.startswith(path) and is_below(other, path)]
        _add(rules, path, RIGHTS[min([access, *(layers[other] for other in stricter)])] | AccessFS.READ_DIR)
        if stricter:
            # Those that lead on are known even where the folder cannot be listed.
            names = {os.path.relpath(other, path).partition("/")[0] for other in stricter}
            with suppress(OSError):
                names.update(os.listdir(path))
            for entry in {os.path.join(path, name) for name in names} - layers.keys():
                allow(entry, access, stricter)

    for path, access in layers.items():
        if access:
            allow(path, access, [other for other, less in layers.items() if less < access])
    return rules


def orders(version: int, offline: bool) -> dict[str, int | str]:
    """What the warden's `Lockdown` needs besides the ruleset."""
    calls = _call_filter(version, offline)
    numbers = {name: syscall_nr(name) for name in ("landlock_restrict_self", "seccomp")}
    return {"program": calls.program.hex(), "flags": int(calls.flags), **numbers}


def _add(rules: Ruleset, path: str, rights: AccessFS) -> None:
    """What cannot be added stays refused."""
    with suppress(OSError):
        # A rule for a link would be one for its target.
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            if not stat.S_ISLNK(mode := os.fstat(descriptor).st_mode):
                rules.allow_path(f"/proc/self/fd/{descriptor}", rights if stat.S_ISDIR(mode) else rights & OF_FILES)
        finally:
            os.close(descriptor)


@cache
def _call_filter(version: int, offline: bool) -> Filter:
    """What this version of Landlock cannot refuse by itself."""
    calls = Filter(flags=FilterFlag.NEW_LISTENER if version < GUARDS_SIGNALS else FilterFlag.NONE)
    # A ring's operations pass no filter, and PostgreSQL keeps data in System V's shared memory.
    refusals = [Refusal(name, errno.ENOSYS) for name in ("io_uring_setup", "shmget", "shmat", "shmctl")]
    # Lowering another process's limits would end it.
    refusals.append(Refusal("prlimit64", errno.EPERM, (ArgCmp(0, CmpOp.NE, 0), ArgCmp(2, CmpOp.NE, 0))))
    if offline:
        families = tuple(ArgCmp(0, CmpOp.NE, family) for family in (socket.AF_UNIX, socket.AF_NETLINK))
        refusals.append(Refusal("socket", errno.EACCES, families))
    if version < GUARDS_SIGNALS:
        for name in SIGNALLING:
            calls.notify(name)
        refusals.append(Refusal("pidfd_send_signal", errno.ENOSYS))
        for name, request in SETTING_OWNERS:
            refusals.append(Refusal(name, errno.EPERM, (ArgCmp(1, CmpOp.MASKED_EQ, request, mask=0xFFFFFFFF),)))
    if version < GUARDS_TRUNCATION:
        refusals += [Refusal("truncate", errno.EACCES), Refusal("openat2", errno.ENOSYS)]
        for name, flags in [("openat", 2), ("open", 1)] if IS_X86 else [("openat", 2)]:
            for mode in (os.O_RDONLY, os.O_ACCMODE):
                emptying = ArgCmp(flags, CmpOp.MASKED_EQ, os.O_TRUNC | mode, mask=os.O_TRUNC | os.O_ACCMODE)
                refusals.append(Refusal(name, errno.EACCES, (emptying,)))
    for name, error, conditions in refusals:
        calls.errno(name, error, args=conditions)
    if IS_X86:
        # seccompy lets through the same calls under the numbers that they have in the x32 interface.
        for number in {*map(syscall_nr, [*SIGNALLING, *(refusal.call for refusal in refusals)]), *X32_OWN_NUMBERS}:
            calls.errno(X32 | number, errno.ENOSYS)
    return calls
