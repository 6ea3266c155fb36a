"""Berry in a home of its own, reached through each of its interfaces. Closing the rig ends all that it started."""

import asyncio
import subprocess
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import TypeVar

from benchmarks.answer_model import AnswerModel
from benchmarks.load_model import LoadModel
from benchmarks.pipe import PATIENCE_SECONDS, Pipe
from benchmarks.places import BERRY, configure_berry, environment, module_command
from benchmarks.processes import ProcessTree
from benchmarks.results import Figures, Unfinished
from benchmarks.terminal import Terminal
from berry_tui.base.home import Home
from berry_tui.protocol.socket_client import SocketClient
from berry_tui.protocol.wire import SOCKET_NAME

PROMPT = "›"
Result = TypeVar("Result")


class Rig(ExitStack):
    def __init__(self, answers: AnswerModel, load: LoadModel) -> None:
        super().__init__()
        self.answers, self.load = answers, load
        self._root = Path(self.enter_context(TemporaryDirectory()))
        self.home = Home.at(self._root / "berry")
        self.folder = self._root / "project"
        self.folder.mkdir()
        self.tree = ProcessTree()
        self.callback(self.tree.close)
        self._environment = environment(self._root)
        self.configure()

    def configure(self, slow: str = "") -> None:
        """`slow` is the address of the model that the routine of that name asks."""
        configure_berry(self._root, mock=self.answers.url, slow=slow or self.load.url())

    def terminal(self, *arguments: str) -> Terminal:
        terminal = Terminal([BERRY, *arguments], self._environment, self.folder, skim="--plain" in arguments)
        self.callback(terminal.close)
        return terminal

    def chat(self, *arguments: str) -> Terminal:
        """A chat that is live and at rest."""
        terminal = self.terminal("chat", *arguments)
        terminal.when_live(PROMPT)
        self.tree.settle(10)
        return terminal

    def piped(self, *arguments: str) -> Pipe:
        return Pipe([BERRY, *arguments], self._environment, self.folder)

    def program(self, entry: str) -> Pipe:
        """A program on the Python API, which runs this routine, or takes a turn of `chat`, for each line."""
        return Pipe(module_command("runtime.with_berry", entry), self._environment, self.folder)

    def command(self, *arguments: str, prints: str = "", status: int = 0) -> Figures:
        with TemporaryFile() as output:
            began, peaks = time.monotonic(), dict[int, float]()
            process = subprocess.Popen(
                [BERRY, *arguments],
                env=self._environment,
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            ended = threading.Event()
            threading.Thread(target=lambda: (process.wait(), ended.set()), daemon=True).start()
            while not ended.wait(0.02) and time.monotonic() < began + PATIENCE_SECONDS:
                peaks |= self.tree.peaks_mib()  # The latest, since a new child has its parent's until it starts.
            seconds = time.monotonic() - began
            output.seek(0)
            text = output.read().decode()
        if process.poll() != status or prints not in text:
            raise Unfinished(f"berry {arguments[0]} gave status {process.poll()} after: {text[-500:]}")
        return {"time_ms": 1000 * seconds} | ({"memory_mib": sum(peaks.values())} if peaks else {})

    def start_host(self) -> None:
        self.piped("host", "serve")
        wait_until((self.home.data / SOCKET_NAME).exists, "the host to listen")
        self.tree.settle(30)

    def as_client(self, work: Callable[[SocketClient], Awaitable[Result]]) -> Result:
        """Send commands to the running host as the chat does, from this process."""

        async def run() -> Result:
            client = SocketClient(self.home, may_start=False)
            try:
                return await asyncio.wait_for(work(client), PATIENCE_SECONDS)
            finally:
                await client.close()

        return asyncio.run(run())

    def figures(self, seconds: float) -> Figures:
        return {"time_ms": 1000 * seconds, "memory_mib": self.tree.peak_mib()}

    @contextmanager
    def timing(self) -> Iterator[Figures]:
        """The figures are filled in when the block ends."""
        figures: Figures = {}
        began = time.monotonic()
        yield figures
        figures |= self.figures(time.monotonic() - began)


def wait_until(holds: Callable[[], object], what: str, seconds: float = 120) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise Unfinished(f"waited {seconds} s for {what}")
        time.sleep(0.02)
