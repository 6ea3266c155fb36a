"""The Linux system calls that Python 3.11 lacks. The keeper loads this, so it imports nothing slow."""

import ctypes
import fcntl
import os

NEW_MOUNTS, NEW_USER = 0x20000, 0x10000000
READ_ONLY, REMOUNT, BIND, RECURSIVE = 1, 32, 4096, 16384

_GET_OWNER, _GET_PARENT = 0xB701, 0xB702
_NO_NEW_PRIVILEGES = 38
_CAPABILITIES_VERSION = 0x20080522
_PIDFD_SEND_SIGNAL = 424

_libc = ctypes.CDLL(None, use_errno=True)


def _checked(result: int, what: str) -> None:
    if result < 0:
        number = ctypes.get_errno()
        raise OSError(number, os.strerror(number), what)


def enter(namespace: int) -> None:
    _checked(_libc.setns(namespace, 0), "setns")


def unshare(kinds: int) -> None:
    _checked(_libc.unshare(kinds), "unshare")


def mount(source: str, target: str, flags: int, kind: bytes | None = None, options: bytes | None = None) -> None:
    _checked(_libc.mount(os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), options), target)


def drop_privileges() -> None:
    """Give up every capability, for good: not even root gets one back by running a program."""
    _checked(_libc.prctl(_NO_NEW_PRIVILEGES, *map(ctypes.c_ulong, (1, 0, 0, 0))), "prctl")
    _checked(_libc.capset((ctypes.c_uint32 * 2)(_CAPABILITIES_VERSION, 0), (ctypes.c_uint32 * 6)()), "capset")


def owner_of(namespace: int) -> int:
    """A descriptor for the user namespace that a namespace belongs to."""
    return fcntl.ioctl(namespace, _GET_OWNER)


def parent_of(user_namespace: int) -> int:
    """It raises `PermissionError` at the caller's own."""
    return fcntl.ioctl(user_namespace, _GET_PARENT)


def send_signal(process: int, number: int) -> None:
    """`process` is a descriptor for its folder in /proc, which cannot come to mean another process."""
    _checked(_libc.syscall(*map(ctypes.c_long, (_PIDFD_SEND_SIGNAL, process, number, 0, 0))), "signal")
