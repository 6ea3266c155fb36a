"""The sandbox on Linux: what bubblewrap is asked to build, and Berry's side of the talk with its keeper."""

import ast
import asyncio
import marshal
import os
import signal
import socket
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress

import berry_tui
from berry_tui.base import offspring
from berry_tui.base.descriptors import own_limit
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.paths import lies_in, outermost
from berry_tui.base.text import one_line
from berry_tui.tools.launch import Launch
from berry_tui.tools.sandbox import keeper, syscalls
from berry_tui.tools.sandbox.covers import Covers
from berry_tui.tools.sandbox.map import Map
from berry_tui.tools.sandbox.obstacles import NO_SANDBOX
from berry_tui.tools.sandbox.sockets import readable
from berry_tui.tools.tool import ToolContext

_KEEPER = "import sys; sys.path.append(sys.argv.pop(1)); from berry_tui.tools.sandbox.keeper import main; main()"
_ISOLATION = ("--unshare-all", "--unshare-user", "--cap-drop", "ALL", "--die-with-parent", "--new-session")
_MOST_REQUESTS = 32
"""How many requests may wait for the keeper at once. More could fill its socket."""
_KILLED = 128 + signal.SIGKILL


def view_of(map: Map) -> list[str]:
    """Bubblewrap's arguments for a map. Whatever only leads to a zone is an empty folder that cannot be written."""
    mounts = {"/tmp": ["--bind", map.own.tmp, "/tmp"], "/proc": ["--proc", "/proc"], "/dev": ["--dev", "/dev"]}
    mounts[keeper.UNREADABLE] = ["--ro-bind", os.devnull, keeper.UNREADABLE]
    if not map.has_visible_under("/var/tmp") and not lies_in(map.user_folder, "/var/tmp"):
        mounts["/var/tmp"] = ["--symlink", "/tmp", "/var/tmp"]
    empty = {"/".join(path.split("/")[:3]) for path in (*map.zones, map.user_folder) if path.startswith("/tmp/")}
    empty |= {path for path, reach in map.zones.items() if reach == "hidden" and map.has_visible_under(path)}
    empty -= {path for path, reach in map.zones.items() if reach != "hidden"}
    if map.reach(map.user_folder) == "hidden" and os.path.isdir(map.user_folder) and map.user_folder not in mounts:
        mounts[map.user_folder] = ["--dir", map.user_folder]
    mounts |= {
        link: ["--symlink", text, link]
        for link, text in map.links.items()
        if link.count("/") != 2 or not lies_in(link, "/tmp")
    }
    mounts |= {path: ["--tmpfs", path] for path in empty}
    for path, reach in map.zones.items():
        if reach != "hidden":
            mounts[path] = ["--bind" if reach == "write" else "--ro-bind-try", path, path]
    ordered = (word for path in sorted(mounts, key=lambda path: path.split("/")) for word in mounts[path])
    return [*ordered, *(word for path in ("/", *empty) for word in ("--remount-ro", path))]


class _Channel:
    """The socket on which the keeper answers one request."""

    def __init__(self, connection: socket.socket) -> None:
        self.connection = connection
        self.descriptors: list[int] = []
        self._received = b""
        connection.setblocking(False)

    async def answer(self) -> tuple[str, str]:
        """The next answer's kind and text. The kind is "" if the keeper has gone."""
        while b"\n" not in self._received:
            try:
                data, descriptors, _, _ = socket.recv_fds(self.connection, 1 << 16, 1)
            except BlockingIOError:
                await readable(self.connection)
                continue
            except ConnectionError:
                return "", ""
            if not data:
                return "", ""
            for descriptor in descriptors:
                os.set_inheritable(descriptor, False)
            self._received, self.descriptors = self._received + data, self.descriptors + descriptors
        line, _, self._received = self._received.partition(b"\n")
        kind, _, text = line.decode().partition(" ")
        return kind, ast.literal_eval(text)

    def close(self) -> None:
        self.connection.close()
        while self.descriptors:
            os.close(self.descriptors.pop())


class Bubblewrap:
    def __init__(self, map: Map, process: asyncio.subprocess.Process, control: _Channel) -> None:
        self._map = map
        self._process = process
        self._control = control
        self._turns = asyncio.Semaphore(_MOST_REQUESTS)

    @classmethod
    async def open(cls, program: str, map: Map, home: Home) -> "Bubblewrap":
        ours, theirs = socket.socketpair()
        with theirs:
            process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-I", "-S", "-c", _KEEPER, os.path.dirname(berry_tui.__path__[0])),
                *(program, *_ISOLATION, "--as-pid-1", *view_of(map)),
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                cwd="/",
                env={name: value for name, value in os.environ.items() if name.startswith(("LD_", "LC_", "LANG"))},
                start_new_session=True,
            )
        box = cls(map, process, _Channel(ours))
        try:
            offspring.mark(process.pid, home)
            if (await box._control.answer())[0] != keeper.DONE:
                said = one_line((await process.communicate())[1].decode(errors="replace").removeprefix("bwrap: "), 300)
                raise Failure(NO_SANDBOX, f"bubblewrap does not work here: {said.rstrip('.') or 'it gave no reason'}")
        except BaseException:
            await box.close()
            raise
        return box

    @property
    def alive(self) -> bool:
        return self._process.returncode is None and os.path.exists(f"{self.processes}/1/ns/net")

    @property
    def processes(self) -> str:
        return f"/proc/self/fd/{self._control.descriptors[0] if self._control.descriptors else -1}"

    async def ask(self, request: bytes, details: list[object], *descriptors: int) -> _Channel:
        """Gives the channel once the keeper has done it."""
        async with self._turns:
            ours, theirs = socket.socketpair()
            channel = _Channel(ours)
            try:
                with theirs:
                    socket.send_fds(self._control.connection, [request], [theirs.fileno(), *descriptors])
                await asyncio.get_running_loop().sock_sendall(ours, marshal.dumps(details))
                ours.shutdown(socket.SHUT_WR)
                kind, text = await channel.answer()
                if kind != keeper.DONE:
                    raise OSError(0, text if kind == keeper.FAILED else "the sandbox has ended")
            except BaseException:
                channel.close()
                raise
        return channel

    async def new_socket(self, family: int, kind: int = socket.SOCK_STREAM, protocol: int = 0) -> socket.socket:
        channel = await self.ask(keeper.SOCKET, [int(family), int(kind), protocol])
        made = socket.socket(family, kind, protocol, channel.descriptors.pop())
        channel.close()
        return made

    async def start(
        self, context: ToolContext | None, launch: Launch, covers: Covers, closed_ports: Collection[int]
    ) -> "_Command":
        if any("\0" in word for word in launch.arguments):
            raise ValueError("it holds a null byte")
        streams, deepest_first = launch.streams, sorted(covers.pinned, reverse=True)
        pinned = {
            root: paths
            for root in outermost(self._map.projects)
            if (paths := [path[len(root) + 1 :] for path in deepest_first if path.startswith(f"{root}/")])
        }
        command = [launch.arguments, str(launch.cwd), dict(launch.variables), streams.terminal, own_limit()]
        mounts = [pinned, sorted(covers.read_only), covers.replaced, list(covers.hidden)]
        with open(os.devnull, "rb") as nothing:
            input = nothing.fileno() if streams.input is None else streams.input
            asking = asyncio.create_task(self.ask(keeper.START, [*command, *mounts], input, streams.output))
            try:
                return _Command(self, await asyncio.shield(asking))
            except asyncio.CancelledError:
                with suppress(OSError):  # The keeper starts it all the same, and nobody else could stop it.
                    (unwanted := _Command(self, await asking)).signal(signal.SIGKILL)
                    await unwanted.close("")
                raise

    async def close(self) -> None:
        self._control.close()
        with suppress(ProcessLookupError):
            self._process.kill()
        await self._process.wait()


class _Command:
    """Its processes are those in its user namespace, which none of them can leave."""

    asking = False

    def __init__(self, box: Bubblewrap, channel: _Channel) -> None:
        self._box = box
        self._channel = channel
        self._namespace = os.fstat(channel.descriptors[0]).st_ino

    async def wait(self) -> int:
        kind, text = await self._channel.answer()
        return int(text) if kind == keeper.EXITED else _KILLED

    def members(self) -> list[int]:
        return [number for number, _ in self._processes()]

    def signal(self, number: int) -> None:
        signalled: set[int] = set()
        while True:  # One of them may have forked meanwhile.
            count = len(signalled)
            for member, process in self._processes():
                if member not in signalled:
                    signalled.add(member)
                    with suppress(OSError):
                        syscalls.send_signal(process, number)
            if number != signal.SIGKILL or len(signalled) == count:
                return

    async def cover(self, read_only: list[str], hidden: list[str]) -> None:
        views: dict[int, int] = {}
        with ExitStack() as stack:
            for _, process in self._processes():
                with suppress(OSError):
                    stack.callback(os.close, view := os.open("ns/mnt", os.O_RDONLY, dir_fd=process))
                    views.setdefault(os.fstat(view).st_ino, view)
            for view in views.values():
                (await self._box.ask(keeper.COVER, [read_only, hidden], view)).close()

    async def close(self, output: str) -> str:
        self._channel.close()
        return ""

    def _processes(self) -> Iterator[tuple[int, int]]:
        """Each one's id, and a descriptor for it that lasts until the next is given."""
        folder = self._box.processes
        with suppress(OSError):
            for name in filter(str.isdigit, os.listdir(folder)):
                with suppress(OSError), ExitStack() as stack:
                    stack.callback(os.close, process := os.open(f"{folder}/{name}", os.O_RDONLY))
                    stack.callback(os.close, namespace := os.open("ns/user", os.O_RDONLY, dir_fd=process))
                    while os.fstat(namespace).st_ino != self._namespace:
                        stack.callback(os.close, namespace := syscalls.parent_of(namespace))
                    yield int(name), process
