"""A server's process: how it is tied to the host's life, and where its error output goes."""

import asyncio
import os
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from berry_tui.base import offspring
from berry_tui.base.descriptors import with_own_limit
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.masking import masked
from berry_tui.base.programs import find_program
from berry_tui.base.text import one_line
from berry_tui.tools.workspace import user_folder, with_user_folder

LARGEST_LOG_BYTES = 1 << 20
LONGEST_LINE_BYTES = 1 << 16
TAIL_LINES = 3

_ADDED_BY_SDK = ("HOME", "LOGNAME", "SHELL", "TERM", "USER")

# $0 is a named pipe that only the host holds open for writing, so it closes however the host ends, even by kill -9.
# Opening it both ways first keeps the shell from waiting for a host that has gone. `kill 0` reaches the whole group.
# The shell tells its process id, and waits for a line on that pipe, so that it is marked before the server starts.
_GUARD = """\
exec 4<>"$0" 3<"$0" 4>&-
rm -f "$0"
echo "$0 $$" >&2
read -r _ <&3 || exit
(trap '' TERM; read -r _ <&3; kill 0; sleep 1; kill -9 0) </dev/null >/dev/null 2>&1 &
"$@" 3<&-
echo "It ended with status $?." >&2
kill -9 0
"""


class ServerProcess:
    def __init__(self, home: Home, log: Path, on_end: Callable[[], None]) -> None:
        self._home = home
        self._log = log
        self._on_end = on_end
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._pending = b""
        self._marked = False
        self._path = log.with_name(f".lifeline-{os.urandom(8).hex()}")
        os.mkfifo(self._path, 0o600)
        self._lifeline = os.fdopen(os.open(self._path, os.O_RDWR), "wb", buffering=0)
        self._errors, theirs = os.pipe()
        os.set_blocking(self._errors, False)
        self.errors = os.fdopen(theirs, "w")
        """The end of the pipe that the process writes its errors to. Close it once the process has started."""
        asyncio.get_running_loop().add_reader(self._errors, self._read)

    def command(self, program: str, arguments: list[str], folder: Path, environment: Mapping[str, str]) -> list[str]:
        """What to run for the server. The SDK adds some of the host's variables, which this takes out again."""
        if not folder.is_dir():
            raise Failure("mcp_error", f"its folder {folder} is not there. Correct its cwd.")
        named = str(folder / with_user_folder(program, user_folder(environment))) if "/" in program else program
        if not (found := find_program(named, environment)):
            fix = 'Put its arguments in "args".' if " " in program else "Install it, or give its full path."
            raise Failure("mcp_error", f"there is no program {one_line(program)!r}. {fix}")
        unset = "".join(f"unset {name}\n" for name in _ADDED_BY_SDK if name not in environment)
        return with_own_limit("/bin/sh", "-c", unset + _GUARD, str(self._path), found, *arguments)

    def last_words(self) -> str:
        self._read()
        return f"Its log, {self._log}, ends: {' '.join(self._tail)}" if self._tail else ""

    def stop(self) -> None:
        self._lifeline.close()

    def close(self) -> None:
        self.stop()
        self._read()
        asyncio.get_running_loop().remove_reader(self._errors)
        self.errors.close()
        os.close(self._errors)
        self._errors = -1
        self._path.unlink(missing_ok=True)

    def _read(self) -> None:
        try:
            data = os.read(self._errors, LONGEST_LINE_BYTES)
        except OSError:
            return
        # Whole lines, so that a key is never split between two reads.
        lines, newline, self._pending = (self._pending + data).rpartition(b"\n")
        if not data or len(self._pending) > LONGEST_LINE_BYTES:
            lines, newline, self._pending = lines + newline + self._pending, b"", b""
        before, greeting, rest = lines.partition(bytes(self._path) + b" ")
        if greeting and not (self._marked or self._lifeline.closed):
            pid, _, after = rest.partition(b"\n")
            offspring.mark(int(pid), self._home)
            self._lifeline.write(b"\n")
            lines, self._marked = before + after, True
        if lines:
            self._write(masked(lines.decode(errors="replace")))
        if not data:
            asyncio.get_running_loop().remove_reader(self._errors)
            self._on_end()

    def _write(self, text: str) -> None:
        self._tail.extend(one_line(line) for line in text.split("\n")[-2 * TAIL_LINES :] if line.strip())
        with suppress(OSError):  # A full disk must not stop the server.
            if self._log.exists() and self._log.stat().st_size > LARGEST_LOG_BYTES:
                self._log.replace(self._log.with_suffix(".old"))
            with self._log.open("a", encoding="utf-8") as file:
                file.write(text + "\n")
