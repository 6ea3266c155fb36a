"""A program that is asked in lines on stdin, and answers on stdout."""

import os
import select
import subprocess
import time
from pathlib import Path

from benchmarks.results import Unfinished

PATIENCE_SECONDS = 300


class Pipe:
    def __init__(self, command: list[str], environment: dict[str, str], folder: Path) -> None:
        self.began = time.monotonic()
        self._process = subprocess.Popen(
            command, env=environment, cwd=folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
        )
        self._unread = bytearray()

    def ask(self, line: str, until: str = "") -> str:
        assert self._process.stdin
        self._process.stdin.write(f"{line}\n".encode())
        return self.read(until)

    def read(self, until: str = "") -> str:
        """The next line of output that is not blank and holds `until`."""
        while not (answer := self._line().strip()) or until not in answer:
            pass
        return answer

    def finish(self) -> None:
        self._process.communicate(timeout=PATIENCE_SECONDS)
        if self._process.returncode:
            raise Unfinished(f"exit status {self._process.returncode}")

    def _line(self) -> str:
        output, searched = self._process.stdout, 0
        assert output
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if not select.select([output], [], [], PATIENCE_SECONDS)[0]:
                raise Unfinished(f"no output for {PATIENCE_SECONDS} s")
            if not (data := os.read(output.fileno(), 1 << 16)):
                raise Unfinished(f"exit status {self._process.wait()} before an answer")
            self._unread += data
        line = self._unread[:end].decode()
        del self._unread[: end + 1]
        return line
