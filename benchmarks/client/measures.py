"""What is measured of one client. Each measure runs in a copy of a prepared home, and yields named figures."""

import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from benchmarks.answer_model import Answer, AnswerModel, markdown
from benchmarks.client.clients import Client, filled
from benchmarks.processes import ProcessTree
from benchmarks.results import Figures, Unfinished, percentiles
from benchmarks.terminal import PATIENCE_SECONDS, Terminal

MEASURES = ("start", "idle", "stream", "burst", "typing", "long", "reopen")
KEYS = 50
PAUSE_SECONDS = 0.15
"""Before each Enter, for every client, since Codex takes a quicker one for part of a paste."""


@dataclass(frozen=True)
class Sizes:
    deltas: int = 10_000
    rate: int = 500
    turns: int = 200
    idle_seconds: int = 10


def _turn(number: int) -> Answer:
    return Answer(100 + number, markdown(100 + number, 1400), step=4000)


class Bench:
    def __init__(self, client: Client, model: AnswerModel, folder: Path, sizes: Sizes) -> None:
        self._client, self._model, self._folder, self._sizes = client, model, folder, sizes
        self._home = folder / "home"
        self._stream_seconds = sizes.deltas / sizes.rate

    def start(self) -> Iterator[Figures]:
        """Launch in a home that was used once, and send a prompt at once."""
        with self._launch("warm") as terminal:
            yield {"echo_s": terminal.when_live(self._client.ready) - terminal.began, "cpu_s": self._tree.cpu_seconds()}
            if self._client.resume:
                shown = terminal.when_shown(self._ask(terminal, Answer(900, markdown(900, 0))).last)
                yield {"reply_s": shown - terminal.began, "reply_cpu_s": self._tree.cpu_seconds()}

    def idle(self) -> Iterator[Figures]:
        with self._after_one_turn():
            time.sleep(2)
            cpu = self._tree.cpu_seconds()
            time.sleep(self._sizes.idle_seconds)
            percent = 100 * (self._tree.cpu_seconds() - cpu) / self._sizes.idle_seconds
            yield {"cpu_pct": round(percent, 1), "memory_mib": self._tree.resident_mib()}

    def stream(self) -> Iterator[Figures]:
        with self._after_one_turn() as terminal:
            yield self._streamed(terminal)

    def burst(self) -> Iterator[Figures]:
        """The stream's answer, unthrottled."""
        with self._after_one_turn() as terminal:
            cpu, answer = self._tree.cpu_seconds(), self._ask(terminal, self._long_answer(903, 0))
            yield {"shown_s": self._finish(terminal, answer) - answer.began, "cpu_s": self._tree.cpu_seconds() - cpu}

    def typing(self) -> Iterator[Figures]:
        with self._after_one_turn() as terminal:
            yield self._typed(terminal)

    def long(self) -> Iterator[Figures]:
        """Resume a long chat with nothing running, then stream and type in it."""
        with self._launch("long") as terminal:
            yield {"resume_s": self._resumed(terminal), "resume_cpu_s": self._tree.cpu_seconds()}
            self._tree.settle(10)
            yield {"memory_mib": self._tree.resident_mib()}
            yield self._streamed(terminal)
            yield self._typed(terminal)

    def reopen(self) -> Iterator[Figures]:
        """Resume the long chat while the client's background process is up."""
        with self._launch("long") as first:
            self._resumed(first)
            self._tree.settle(10)
            first.send(self._client.detach)
            first.wait(lambda: first.process.poll() is not None)
            self._tree.settle(10)
            with closing(self._open(self._client.resume)) as second:
                yield {"resume_s": self._resumed(second)}

    def _open(self, command: list[str]) -> Terminal:
        home, url = self._home, self._model.url
        variables = self._client.variables(home, url) | {"HTTPS_PROXY": self._model.origin}  # Stray requests end there.
        return Terminal([filled(word, home, url) for word in command], variables, home / "project")

    @contextmanager
    def _launch(self, saved_home: str | None) -> Iterator[Terminal]:
        if saved_home and not (self._folder / saved_home).exists():
            self._prepare(saved_home)
        shutil.rmtree(self._home, ignore_errors=True)
        if saved_home:
            subprocess.run(["cp", "-a", self._folder / saved_home, self._home], check=True)
        self._client.write_files(self._home, self._model.url)
        (self._home / "project").mkdir(parents=True, exist_ok=True)
        (self._home / "project/notes.md").write_text("Notes\n")
        self._tree = ProcessTree()
        terminal = self._open(self._client.resume if saved_home == "long" else self._client.command)
        with ExitStack() as stack:
            stack.callback(terminal.close)
            stack.callback(self._tree.close)
            yield terminal

    def _prepare(self, saved_home: str) -> None:
        """Save a home after a first start ("warm"), or after a long chat ("long")."""
        with self._launch("warm" if saved_home == "long" else None) as terminal:
            terminal.when_live(self._client.ready)
            self._chat(terminal, self._sizes.turns if saved_home == "long" else 0)
            time.sleep(3)
        self._home.rename(self._folder / saved_home)

    @contextmanager
    def _after_one_turn(self) -> Iterator[Terminal]:
        """Lazy loading is then behind the client."""
        with self._launch("warm") as terminal:
            terminal.when_live(self._client.ready)
            self._chat(terminal, 1)
            self._tree.settle(10)
            yield terminal

    def _resumed(self, terminal: Terminal) -> float:
        """Seconds until the last message and a typed key have both shown."""
        terminal.when_shown(_turn(self._sizes.turns - 1).last)
        return terminal.when_live(self._client.ready) - terminal.began

    def _long_answer(self, number: int, rate: int) -> Answer:
        return Answer(number, markdown(number, self._sizes.deltas * 4), rate)

    def _ask(self, terminal: Terminal, answer: Answer) -> Answer:
        terminal.submit(self._model.add(answer).prompt, PAUSE_SECONDS)
        terminal.wait(lambda: answer.began)
        return answer

    def _chat(self, terminal: Terminal, turns: int) -> None:
        for number in range(turns):
            answer = self._ask(terminal, _turn(number))
            with suppress(Unfinished):  # Some clients stop following the output.
                terminal.when_shown(answer.last, 3)
            self._tree.settle(2)

    def _finish(self, terminal: Terminal, answer: Answer) -> float:
        """When the last marker showed. Emulation waits until the client is done, to leave it the CPU."""
        terminal.wait(lambda: answer.last in answer.sent, PATIENCE_SECONDS + self._stream_seconds)
        deadline = time.monotonic() + PATIENCE_SECONDS
        while time.monotonic() < deadline:
            self._tree.settle(5)
            if terminal.shown(answer.last):
                return terminal.seen[answer.last]
        reached = max(answer.sent.keys() & terminal.seen.keys(), default="nothing")
        raise Unfinished(f"it reached {reached} of {answer.last}:\n{terminal.text()}")

    def _streamed(self, terminal: Terminal) -> Figures:
        self._tree.settle(10)
        cpu, written = self._tree.cpu_seconds(), terminal.written
        answer = self._ask(terminal, self._long_answer(901, self._sizes.rate))
        shown = end = self._finish(terminal, answer)
        delays = []
        for marker, sent in reversed(answer.sent.items()):  # One that scrolls by unseen counts when a later one shows.
            shown = min(shown, terminal.seen.get(marker, shown))
            delays.append(shown - sent)
        return {
            "cpu_s": self._tree.cpu_seconds() - cpu,
            **percentiles("marker", delays),
            "last_ms": 1000 * (end - answer.sent[answer.last]),
            "seen_pct": 100 * len(answer.sent.keys() & terminal.seen.keys()) / len(answer.sent),
            "output_mb": (terminal.written - written) / 1e6,
        }

    def _typed(self, terminal: Terminal) -> Figures:
        self._tree.settle(10)
        answer = self._ask(terminal, self._long_answer(902, self._sizes.rate))

        def let_the_stream_end() -> None:
            deadline = time.monotonic() + 3
            terminal.wait(lambda: answer.last in answer.sent or time.monotonic() > deadline)

        return percentiles("key", list(terminal.type_keys(KEYS, self._stream_seconds, let_the_stream_end).values()))
