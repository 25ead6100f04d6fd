"""Confines a program with Landlock and seccomp, where there are no namespaces. Only the warden imports this."""

import ctypes
import errno
import os
import socket
import stat
from collections.abc import Callable
from contextlib import suppress

import landlockpy
from landlockpy import AccessFS, AccessNet, Scope
from seccompy import ArgCmp, CmpOp, Filter, FilterFlag
from seccompy.notify import Listener, RespFlag

READ = AccessFS.READ_FILE | AccessFS.READ_DIR | AccessFS.EXECUTE | AccessFS.RESOLVE_UNIX
# By `view.Access`.
RIGHTS = [AccessFS.NONE, READ, landlockpy.fs_for_abi(9) & ~AccessFS.MAKE_BLOCK & ~AccessFS.MAKE_CHAR]
OF_FILES = (READ & ~AccessFS.READ_DIR) | AccessFS.WRITE_FILE | AccessFS.TRUNCATE | AccessFS.IOCTL_DEV
DEVICES = [f"/dev/{name}" for name in ("null", "zero", "full", "random", "urandom", "shm")]
KERNEL = {"/dev": 0, "/proc": 1} | dict.fromkeys(DEVICES, 2)

GUARDS_TRUNCATION, GUARDS_SIGNALS = 3, 6
SIGNALLING = ("kill", "tkill", "tgkill", "rt_sigqueueinfo", "rt_tgsigqueueinfo")
# Each has the kernel send SIGIO to a process of the caller's choice.
SETTING_OWNERS = (("fcntl", 8), ("fcntl", 15), ("ioctl", 0x8901), ("ioctl", 0x8902))
CAPABILITIES_VERSION = 0x20080522


class Lockdown:
    def __init__(self, layers: dict[str, int], version: int, offline: bool) -> None:
        scopes = Scope.SIGNAL | (Scope.ABSTRACT_UNIX_SOCKET if offline else Scope.NONE)
        self._ruleset = landlockpy.Ruleset(
            handled_fs=landlockpy.fs_for_abi(min(version, 9)),
            handled_net=AccessNet.NONE,
            scoped=scopes & landlockpy.scope_for_abi(version),
        )
        self._layers = layers | KERNEL
        for path, access in self._layers.items():
            self._allow(path, access, [other for other, less in self._layers.items() if less < access])
        self._filter = _filter(version, offline)
        self._handover = socket.socketpair()

    def _allow(self, path: str, access: int, stricter: list[str]) -> None:
        """Landlock can only allow, so a folder that holds something stricter is allowed entry by entry."""
        stricter = [other for other in stricter if other.startswith(os.path.join(path, ""))]
        rights = RIGHTS[min([access, *(self._layers[other] for other in stricter)])]
        with suppress(FileNotFoundError, PermissionError):
            self._add(path, rights | AccessFS.READ_DIR if access else rights)
            for entry in os.scandir(path) if stricter else ():
                if entry.path not in self._layers:
                    self._allow(entry.path, access, stricter)

    def _add(self, path: str, rights: AccessFS) -> None:
        # A rule for a link would be one for its target.
        descriptor = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        try:
            if not stat.S_ISLNK(mode := os.fstat(descriptor).st_mode):
                self._ruleset.allow_path(
                    f"/proc/self/fd/{descriptor}", rights if stat.S_ISDIR(mode) else rights & OF_FILES
                )
        finally:
            os.close(descriptor)

    def enter(self) -> None:
        """In the child, before it becomes the program."""
        self._ruleset.restrict()
        header, none = (ctypes.c_uint32 * 2)(CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()
        if ctypes.CDLL(None).capset(header, none):
            raise PermissionError
        listener = self._filter.load()
        socket.send_fds(self._handover[1], [b"."], [listener.fileno()] if listener else [])

    def signals(self) -> Listener | None:
        """Where the program's signals wait for `judge`, if Landlock is too old to confine them."""
        descriptors = socket.recv_fds(self._handover[0], 1, 1)[1]
        return Listener(descriptors[0]) if descriptors else None


def judge(listener: Listener, is_guest: Callable[[int], bool]) -> None:
    """Answer one attempt to send a signal. A group counts as its leader, and -1, which is everybody, as process 1."""
    with suppress(OSError):  # The sender has died.
        attempt = listener.recv()
        target = abs(ctypes.c_int(attempt.args[0]).value)
        if target == 0 or is_guest(target):
            listener.respond(attempt.id, flags=RespFlag.CONTINUE)
        else:
            listener.respond(attempt.id, error=errno.EPERM if os.path.exists(f"/proc/{target}") else errno.ESRCH)


def _filter(version: int, offline: bool) -> Filter:
    calls = Filter(flags=FilterFlag.NEW_LISTENER if version < GUARDS_SIGNALS else FilterFlag.NONE)
    # A ring's operations pass no filter, and PostgreSQL keeps data in System V's shared memory.
    for name in ("io_uring_setup", "shmget", "shmat", "shmctl"):
        calls.errno(name, errno.ENOSYS)
    # Lowering another process's limits would end it.
    calls.errno("prlimit64", errno.EPERM, args=[ArgCmp(0, CmpOp.NE, 0), ArgCmp(2, CmpOp.NE, 0)])
    if offline:
        for family in (socket.AF_UNIX, socket.AF_NETLINK):
            calls.allow("socket", args={0: family})
        calls.errno("socket", errno.EACCES)
    if version < GUARDS_SIGNALS:
        for name in SIGNALLING:
            calls.notify(name)
        calls.errno("pidfd_send_signal", errno.ENOSYS)
        for name, request in SETTING_OWNERS:
            calls.errno(name, errno.EPERM, args=[ArgCmp(1, CmpOp.MASKED_EQ, request, mask=0xFFFFFFFF)])
    if version < GUARDS_TRUNCATION:
        calls.errno("truncate", errno.EACCES)
        calls.errno("openat2", errno.ENOSYS)
        opening = [("openat", 2), *[("open", 1)] * (os.uname().machine == "x86_64")]
        for name, flags in opening:
            for mode in (os.O_RDONLY, os.O_ACCMODE):
                emptying = ArgCmp(flags, CmpOp.MASKED_EQ, os.O_TRUNC | mode, mask=os.O_TRUNC | os.O_ACCMODE)
                calls.errno(name, errno.EACCES, args=[emptying])
    return calls
