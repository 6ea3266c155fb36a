"""The client of the background host.

It starts a host when there is none or it is lost, and starts a successor to a host that runs other code.
"""

import asyncio
import logging
import os
import time
from collections import deque
from itertools import count
from subprocess import Popen
from typing import Any, cast

import msgspec

from berry_tui import __version__
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import ANOTHER_HOST, host_lock, host_log, spawn_host, spawn_successor, successor_lock
from berry_tui.base.masking import remember_key
from berry_tui.base.own_code import STARTING_SECONDS, is_starting, loaded_code
from berry_tui.base.text import well_formed
from berry_tui.protocol.client import Client
from berry_tui.protocol.commands import Answer, Command, Fork, Open, Result, Start, Stop, Undo, Wake, WatchInbox
from berry_tui.protocol.events import Ended, RunStarted
from berry_tui.protocol.frames import AnyFrame, Link, Progress, Snapshot, Stalled, Update
from berry_tui.protocol.greeting import (
    NOT_LISTENING,
    OWN_FOLDER,
    greet,
    may_replace,
    other_code,
    runs_own_code,
    superseded,
)
from berry_tui.protocol.silence import SilenceWatch
from berry_tui.protocol.wire import (
    LARGEST_MESSAGE_BYTES,
    PING,
    Ask,
    Channel,
    Done,
    Hello,
    Keys,
    Welcome,
    encode,
    result_type,
)

LOSSES, LOSS_SECONDS = 4, 10
"""A client that loses its host this often stops restarting it."""

log = logging.getLogger(__name__)


def _acts_twice(command: Command[Any]) -> str:
    """What to tell the person if the host is lost during this command. It is empty if sending it again is safe."""
    match command:
        case Start():
            return "the run may have started. See 'berry sessions'."
        case Fork():
            return "the copy may have been made. See 'berry sessions'."
        case Undo() if command.selection.redo:
            return "the last undo may have been taken back. Look at the changes."
        case Answer(request=""):
            return "may have taken the answer. Look again."
    return ""


class SocketClient(Client):
    def __init__(
        self, home: Home, *, starting: "Popen[bytes] | None" = None, may_start: bool = True, catch_up: bool = False
    ) -> None:
        """`starting` is a host that this process has spawned. Without `may_start`, no host is started or replaced.

        With `catch_up`, the snapshot after a reconnection holds what was missed, and not the last page.
        """
        super().__init__()
        self._home = home
        self._child = starting
        self._may_start = may_start
        self._catch_up = catch_up
        self._channel: Channel | None = None
        self._connecting: asyncio.Task[None] | None = None
        self._ids = count(1)
        self._pending: dict[int, tuple[Command[Any], asyncio.Future[Any]]] = {}
        self._opened: Open | None = None
        self._watches_inbox = False
        self._seq = 0
        self._losses: deque[float] = deque(maxlen=LOSSES)
        self._closed = False
        self._has_replaced = False
        self._superseded: Failure | None = None
        self._runs: set[str] = set()
        self._stalled = False
        self._watch = SilenceWatch(home, self._awaits_host, self._say, self._abandon)
        self._decoder: msgspec.json.Decoder[Any] | None = None

    async def request(self, command: Command[Result]) -> Result:
        if getattr(command, "key", None) == "":
            # It is sent again if the host is lost, and must still act once.
            command = msgspec.structs.replace(command, key=os.urandom(8).hex())
        number, done = next(self._ids), asyncio.get_running_loop().create_future()
        message = _ask(number, command)
        if len(message) > LARGEST_MESSAGE_BYTES:
            raise Failure(
                "too_large", f"The host takes messages of up to {LARGEST_MESSAGE_BYTES >> 20} MiB. Send less."
            )
        self._pending[number] = command, done
        self._watch.start()
        try:
            if self._channel:
                self._channel.send(message)
            else:
                self._connect()
            return cast(Result, await done)
        finally:
            del self._pending[number]

    async def close(self) -> None:
        self._closed = True
        self._watch.stop()
        if self._connecting:
            self._connecting.cancel()
        if self._channel:
            self._channel.transport.close()

    def _connect(self) -> None:
        if not self._connecting:
            self._connecting = asyncio.create_task(self._establish())
            self._watch.follow(None)

    async def _establish(self) -> None:
        try:
            channel = await self._reach()
        except OSError as error:
            fix = "Fix that, or set BERRY_HOME to a folder you can write."
            self._give_up(Failure("host", f"Cannot use the host in {self._home.data}: {error.strerror}. {fix}"))
        except Failure as failure:
            self._give_up(failure)
        else:
            self._channel, channel.on_message, channel.on_close = channel, self._received, self._lost
            self._has_replaced = False
            self._watch.follow(channel)
            # After an upgrade it would be too late to learn which code this process runs.
            asyncio.get_running_loop().call_later(STARTING_SECONDS, loaded_code)
            if self._opened:
                channel.send(_ask(0, msgspec.structs.replace(self._opened, after=self._seq * self._catch_up)))
            if self._watches_inbox:
                channel.send(_ask(0, WatchInbox()))
            for number, (command, done) in self._pending.items():
                if not done.done():
                    channel.send(_ask(number, command))
        finally:
            if self._connecting is asyncio.current_task():
                self._connecting = None

    async def _reach(self) -> Channel:
        if self._superseded:  # It stays so, or it could start a host with its old code while the new one is away.
            raise self._superseded
        environment = {well_formed(name): well_formed(value) for name, value in os.environ.items()}
        pause = 0.002
        while True:
            # A host that was spawned a moment ago has this code, and neither process needs to read its files.
            spawned = self._child.pid if self._child and is_starting() else 0
            wants_code = not spawned or spawned != host_lock(self._home).holder()
            try:
                channel, welcome = await greet(
                    self._home, Hello(__version__, environment, folder=OWN_FOLDER, wants_code=wants_code)
                )
            except NOT_LISTENING:
                self._start_host()
            else:
                is_child = welcome.pid == spawned and welcome.folder == OWN_FOLDER
                usable = is_child or (wants_code and (runs_own_code(welcome) or self._only_wakes(welcome)))
                if usable and not channel.transport.is_closing():
                    return channel
                channel.transport.close()
                if not usable and wants_code:
                    self._replace_host(welcome, channel.pid)
            await asyncio.sleep(pause := min(pause * 1.2, 0.2))

    def _only_wakes(self, welcome: Welcome) -> bool:
        """A run that has outlived an upgrade may still tell the new host that it has stored a schedule."""
        wakes = not self._opened and all(isinstance(command, Wake) for command, _ in self._pending.values())
        return wakes and welcome.version == __version__ and not may_replace(welcome)

    def _start_host(self) -> None:
        if host_lock(self._home).holder() or successor_lock(self._home).holder():
            return
        if not self._may_start:
            raise Failure("no_host", "The host is not running.")
        if not self._child_runs():
            self._child = spawn_host(self._home)

    def _replace_host(self, welcome: Welcome, pid: int) -> None:
        """The successor asks the old host to make way, so the hand-over is finished even if this process is killed."""
        if not self._may_start:
            raise Failure("host", f"{other_code(welcome)} Run 'berry host start' to hand its work over.")
        if (self._child and self._child.pid != pid and self._child_runs()) or successor_lock(self._home).holder():
            return
        if self._has_replaced or not may_replace(welcome):
            self._superseded = superseded(welcome)
            raise self._superseded
        self._has_replaced, self._child = True, spawn_successor(self._home, pid)

    def _child_runs(self) -> bool:
        """Whether the host that this client spawned is still there. If it has failed, this raises the reason."""
        code = self._child.poll() if self._child else 0
        if code is None:
            return True
        self._child = None
        if code > 0 and code != ANOTHER_HOST:
            self._has_replaced = False
            path = host_log(self._home)
            reason = path.read_text("utf-8", "replace").strip().rpartition("\n")[2]
            raise Failure("host", f"The host could not start: {reason} See {path}.")
        return False

    def _awaits_host(self) -> bool:
        return bool(self._pending or self._connecting or (self._channel and self._runs and not self._stalled))

    @property
    def _shows_session(self) -> bool:
        return bool(self._opened) or any(isinstance(command, Open) for command, _ in self._pending.values())

    def _say(self, text: str) -> None:
        """Tell the person why they wait. An empty text takes that back."""
        if self._shows_session:
            self.deliver(Progress(text))
        elif text:
            log.warning("%s", text)

    def _abandon(self, reason: str) -> bool:
        """Stop waiting for a silent host. A window that has its session waits on, since the host may come back."""
        if self._connecting:
            self._connecting.cancel()
            self._connecting = None
            self._give_up(Failure("host", reason))
        elif not self._opened:
            self._give_up(Failure("host", f"{reason} It may still do what was asked."))
        else:
            return False
        return True

    def _lost(self) -> None:
        self._channel = None
        if self._closed:
            return
        lost = Failure("host", f"The host keeps stopping. See {host_log(self._home)}.")
        for command, done in self._pending.values():
            if done.done():
                continue
            if isinstance(command, Stop):
                done.set_result(None)
            elif doubt := _acts_twice(command):
                done.set_exception(Failure("host", f"The host stopped, and {doubt}"))
        self._losses.append(time.monotonic())
        if len(self._losses) == LOSSES and self._losses[-1] - self._losses[0] < LOSS_SECONDS:
            self._give_up(lost)
        elif self._opened or any(not done.done() for _, done in self._pending.values()):
            self.deliver(Link())
            self._connect()

    def _give_up(self, failure: Failure) -> None:
        for _, done in self._pending.values():
            if not done.done():
                done.set_exception(failure)
        if self._opened:
            self.deliver(Link(failure.problem))

    def _received(self, message: bytes) -> None:
        if message == PING:
            return
        self._decoder = self._decoder or msgspec.json.Decoder(AnyFrame | Done | Keys)
        frame = self._decoder.decode(message)
        if isinstance(frame, Done):
            self._watch.served()
            self._settle(frame)
            return
        if isinstance(frame, Keys):
            for key in frame.keys:
                remember_key(key)
            return
        self._follow(frame)
        self.deliver(frame)

    def _follow(self, frame: AnyFrame) -> None:
        """Keep the place in the session, and whether it has work in progress that the host should report on."""
        if isinstance(frame, Snapshot):
            self._seq, self._runs, self._stalled = frame.state.seq, set(frame.state.runs), bool(frame.owner)
            self._watch.start()
        elif isinstance(frame, Update):
            self._seq, self._stalled = frame.events[-1].seq, False
            for event in frame.events:
                if isinstance(event, RunStarted):
                    self._runs.add(event.call)
                elif isinstance(event, Ended):
                    self._runs.discard(event.call)
            self._watch.start()
        elif isinstance(frame, Stalled):
            self._stalled = True

    def _settle(self, answer: Done) -> None:
        command, done = self._pending.get(answer.id, (None, None))
        if command is None or done is None or done.done():
            if answer.problem and not answer.id:
                self.deliver(Link(answer.problem))
        elif answer.problem:
            done.set_exception(Failure.of(answer.problem))
        else:
            value = msgspec.json.decode(answer.value, type=result_type(command))
            if isinstance(command, Open):
                self._opened = msgspec.structs.replace(command, session=value, latest=False, create=True, again=True)
            self._watches_inbox |= isinstance(command, WatchInbox) and not command.once
            done.set_result(value)


def _ask(number: int, command: Command[Any]) -> bytes:
    return encode(Ask(number, msgspec.Raw(encode(command))))
