"""The warden's part where there are no namespaces: it puts a ready Landlock ruleset and seccomp filter in force.

It calls the kernel itself, because importing the libraries that built those would double the time that a start takes.
"""

import ctypes
import errno
import fcntl
import os
import socket
import struct
from collections.abc import Callable
from contextlib import suppress

# From linux/prctl.h, linux/capability.h and linux/seccomp.h.
SET_NO_NEW_PRIVILEGES = 38
CAPABILITIES_VERSION = 0x20080522
SET_FILTER, INSTRUCTION_BYTES = 1, 8
RECEIVE, ANSWER, GO_ON = 0xC0502100, 0xC0182101, 1
# The id and the first argument of a seccomp_notif, and a seccomp_notif_resp.
ATTEMPT, VERDICT = struct.Struct("=Q24xi44x"), struct.Struct("=QqiI")


class Lockdown:
    def __init__(self, ruleset: int, program: str, flags: int, landlock_restrict_self: int, seccomp: int) -> None:
        self._ruleset, self._program, self._flags = ruleset, bytes.fromhex(program), flags
        self._restrict, self._seccomp = landlock_restrict_self, seccomp
        self._handover = socket.socketpair()
        os.set_inheritable(ruleset, False)

    def enter(self) -> None:
        """In the child, before it becomes the program."""
        libc = ctypes.CDLL(None)
        _checked(libc.prctl(*map(ctypes.c_long, (SET_NO_NEW_PRIVILEGES, 1, 0, 0, 0))))
        _checked(libc.syscall(*map(ctypes.c_long, (self._restrict, self._ruleset, 0))))
        _checked(libc.capset((ctypes.c_uint32 * 2)(CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()))
        code = ctypes.create_string_buffer(self._program)
        program = struct.pack("HP", len(self._program) // INSTRUCTION_BYTES, ctypes.addressof(code))
        listener = _checked(libc.syscall(*map(ctypes.c_long, (self._seccomp, SET_FILTER, self._flags)), program))
        socket.send_fds(self._handover[1], [b"."], [listener] if self._flags else [])

    def signals(self) -> int | None:
        """Where the program's signals wait for `judge`, if Landlock is too old to confine them."""
        return next(iter(socket.recv_fds(self._handover[0], 1, 1)[1]), None)


def judge(listener: int, is_guest: Callable[[int], bool]) -> None:
    """Answer one attempt to send a signal. A group counts as its leader, and -1, which is everybody, as process 1."""
    with suppress(OSError):  # The sender has died.
        attempt, target = ATTEMPT.unpack(fcntl.ioctl(listener, RECEIVE, bytes(ATTEMPT.size)))
        if target == 0 or is_guest(abs(target)):
            fcntl.ioctl(listener, ANSWER, VERDICT.pack(attempt, 0, 0, GO_ON))
        else:
            error = errno.EPERM if os.path.exists(f"/proc/{abs(target)}") else errno.ESRCH
            fcntl.ioctl(listener, ANSWER, VERDICT.pack(attempt, 0, -error, 0))


def _checked(result: int) -> int:
    if result < 0:
        raise PermissionError
    return result
