"""The process that keeps one Linux sandbox, and starts commands in it.

Bubblewrap builds the sandbox once: its view of the files, its network and its list of processes. The keeper stays
outside that list, where no command can see or signal it. For each command it forks a child, which takes a copy of the
view, covers the paths that are secret or guarded at that moment, and gives up its privileges.

A request is one byte on standard input, with descriptors. The first of them is a socket that carries the details and
the answers. When standard input closes, as it does if Berry is killed, the keeper exits and the sandbox ends with it.
"""

import marshal
import os
import resource
import select
import signal
import socket
import stat
import sys
from collections.abc import Callable
from contextlib import suppress
from fcntl import ioctl
from termios import TIOCSCTTY

from berry_tui.tools.sandbox import syscalls
from berry_tui.tools.sandbox.syscalls import BIND, READ_ONLY, RECURSIVE, REMOUNT, mount

START, COVER, SOCKET = b"s", b"c", b"n"
DONE, FAILED, EXITED = "done", "failed", "exited"
UNREADABLE = "/run/berry/unreadable"
"""A device on a mount that allows none. Nobody can open it, and loaders of `.env` files pass over it."""

# The first process must collect orphans, which a shell does while it waits. No command can signal it.
_FIRST_PROCESS = ("/bin/sh", "-c", "echo; until cat; [ $? -le 128 ]; do :; done")
_INFO_DESCRIPTOR = 3
_GONE = (FileNotFoundError, NotADirectoryError, PermissionError)
_KEPT_FLAGS = os.ST_NOSUID | 4 | 8  # With nodev and noexec, which a remount must repeat.


def main() -> None:
    control, user, group = socket.socket(fileno=0), os.getuid(), os.getgid()
    view, processes = _join(_build(sys.argv[1:]))
    _answer(control, DONE, "", processes)
    woken, waking = os.pipe()
    os.set_blocking(waking, False)
    signal.set_wakeup_fd(waking)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    commands: dict[int, socket.socket] = {}
    while True:
        if woken in select.select([control.fileno(), woken], [], [])[0]:
            os.read(woken, 4096)
            _report_exits(commands)
            continue
        request, descriptors, _, _ = socket.recv_fds(control, 1, 3)
        if not request:
            return
        channel = socket.socket(fileno=descriptors[0])
        try:
            if request == START:
                commands[_fork(channel, _run, view, user, group, *descriptors[1:])] = channel.dup()
            elif request == COVER:
                _fork(channel, _cover_later, *descriptors[1:])
            else:
                with socket.socket(*_details(channel)) as made:
                    _answer(channel, DONE, "", made.fileno())
        except (OSError, EOFError) as error:
            _answer(channel, FAILED, str(error))
        channel.close()
        for descriptor in descriptors[1:]:
            os.close(descriptor)


def _build(bubblewrap: list[str]) -> int:
    """Start bubblewrap, and give the id of the sandbox's first process once the view is complete."""
    (info, informing), (held, _holding), (ready, saying) = os.pipe(), os.pipe(), os.pipe()
    moves = [(os.POSIX_SPAWN_DUP2, *pair) for pair in ((held, 0), (saying, 1), (informing, _INFO_DESCRIPTOR))]
    arguments = [*bubblewrap, "--info-fd", str(_INFO_DESCRIPTOR), "--", *_FIRST_PROCESS]
    os.posix_spawn(arguments[0], arguments, {"PATH": "/usr/bin:/bin:/run/current-system/sw/bin"}, file_actions=moves)
    for descriptor in (informing, held, saying):
        os.close(descriptor)
    if not os.read(ready, 1):
        sys.exit(1)  # Bubblewrap has said why.
    os.set_blocking(info, False)
    try:
        return int(os.read(info, 4096).partition(b'"child-pid":')[2].replace(b",", b" ").split()[0])
    except (OSError, IndexError):
        sys.exit("it made no sandbox")


def _join(first: int) -> tuple[int, int]:
    """Enter all of the sandbox but its view. Gives descriptors for that view, and for the sandbox's /proc."""
    try:
        view, *others = (os.open(f"/proc/{first}/ns/{kind}", os.O_RDONLY) for kind in ("mnt", "net", "ipc", "pid"))
        processes = os.open(f"/proc/{first}/root/proc", os.O_RDONLY)
        for namespace in (syscalls.owner_of(view), *others):
            syscalls.enter(namespace)
    except OSError as error:
        sys.exit(f"its namespaces cannot be entered: {error.strerror}")
    return view, processes


def _details(channel: socket.socket) -> list:  # type: ignore[type-arg]
    details: list[object] = marshal.loads(b"".join(iter(lambda: channel.recv(1 << 16), b"")))
    return details


def _answer(channel: socket.socket, kind: str, text: str, *descriptors: int) -> None:
    with suppress(OSError):  # Berry no longer waits for it.
        socket.send_fds(channel, [f"{kind} {text!a}\n".encode()], descriptors)


def _report_exits(commands: dict[int, socket.socket]) -> None:
    with suppress(ChildProcessError):
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if channel := commands.pop(ended[0], None):
                status = os.waitstatus_to_exitcode(ended[1])
                _answer(channel, EXITED, str(status if status >= 0 else 128 - status))
                channel.close()


def _fork(channel: socket.socket, work: Callable[..., None], *arguments: int) -> int:
    if child := os.fork():
        return child
    try:
        work(channel, *arguments)
    except OSError as error:
        _answer(channel, FAILED, f"{error.filename}: {error.strerror}")
    finally:
        os._exit(126)


def _run(channel: socket.socket, view: int, user: int, group: int, input: int, output: int) -> None:
    arguments, cwd, variables, terminal, open_files, pinned, read_only, replaced, hidden = _details(channel)
    syscalls.enter(view)
    syscalls.unshare(syscalls.NEW_MOUNTS)
    for root, paths in pinned.items():
        _pin(root, paths)
    _cover(read_only, hidden, replaced)
    _become(user, group)
    os.chdir(cwd)
    os.setsid()
    for source, target in ((input, 0), (output, 1), (output, 2)):
        os.dup2(source, target)
    if terminal:
        ioctl(1, TIOCSCTTY, 0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    _answer(channel, DONE, "", os.open("/proc/self/ns/user", os.O_RDONLY))
    channel.close()
    os.closerange(3, max(map(int, os.listdir("/proc/self/fd"))) + 1)
    if open_files:
        resource.setrlimit(resource.RLIMIT_NOFILE, (open_files, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    try:
        os.execve(arguments[0], arguments, variables)
    except OSError as error:
        os.write(2, os.fsencode(f"{arguments[0]}: {error.strerror}\n"))


def _become(user: int, group: int) -> None:
    """Take the person's ids in a user namespace of this command's own.

    Berry knows the command's processes by it, and it keeps them from another command's view in /proc/PID/root.
    """
    maps = {"setgroups": "deny", "uid_map": f"{user} {os.getuid()} 1", "gid_map": f"{group} {os.getgid()} 1"}
    syscalls.unshare(syscalls.NEW_USER)
    for name, text in maps.items():
        file = os.open(f"/proc/self/{name}", os.O_WRONLY)
        os.write(file, text.encode())
        os.close(file)
    syscalls.drop_privileges()


def _pin(root: str, paths: list[str]) -> None:
    """Keep these folders and links, deepest first, from being moved or removed.

    Linux refuses that for a mount point. But files cannot be renamed or linked across one, so the mounts are made on
    a copy of `root` that lies out of sight, under a second copy.
    """
    os.chdir(root)
    mount(root, root, BIND | RECURSIVE)
    for path in paths:
        with suppress(*_GONE):
            entry = os.open(path, os.O_PATH | os.O_NOFOLLOW)
            mount(f"/proc/self/fd/{entry}", f"/proc/self/fd/{entry}", BIND | RECURSIVE)
            os.close(entry)


def _cover(read_only: list[str], hidden: list[str], replaced: dict[str, str]) -> None:
    """A mount on a path that has gone fails, so nothing is ever left in its place."""
    for path in read_only:
        with suppress(*_GONE):
            if not os.statvfs(path).f_flag & os.ST_RDONLY:
                _bind_read_only(path, path)
    for path, source in replaced.items():
        with suppress(*_GONE):
            _bind_read_only(source, path)
    for path in hidden:
        with suppress(*_GONE):
            mode = os.stat(path).st_mode
            if not (stat.S_ISDIR(mode) or os.path.samefile(path, UNREADABLE)):
                mount(UNREADABLE, path, BIND)
            elif stat.S_ISDIR(mode) and (stat.S_IMODE(mode) or not os.statvfs(path).f_flag & os.ST_RDONLY):
                mount("hidden", path, READ_ONLY, b"tmpfs", b"mode=000")


def _bind_read_only(source: str, target: str) -> None:
    mount(source, target, BIND | RECURSIVE)
    mount("", target, REMOUNT | BIND | READ_ONLY | os.statvfs(target).f_flag & _KEPT_FLAGS)


def _cover_later(channel: socket.socket, view: int) -> None:
    """Cover more paths in the view of a command that is running."""
    read_only, hidden = _details(channel)
    syscalls.enter(view)
    _cover(read_only, hidden, {})
    _answer(channel, DONE, "")
