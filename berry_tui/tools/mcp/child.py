"""A server's process: how it is tied to the host's life, and where its error output goes."""

import asyncio
import os
import shutil
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

from berry_tui.base.descriptors import with_own_limit
from berry_tui.base.failure import Failure
from berry_tui.base.masking import masked
from berry_tui.base.text import one_line

LARGEST_LOG_BYTES = 1 << 20
LONGEST_LINE_BYTES = 1 << 16
TAIL_LINES = 3

# $0 is a named pipe that only the host holds open for writing, so it closes however the host ends, even by kill -9.
# Opening it both ways first keeps the shell from waiting for a host that has gone. `kill 0` reaches the whole group.
_GUARD = """\
exec 4<>"$0" 3<"$0" 4>&-
rm -f "$0"
(trap '' TERM; read -r _ <&3; kill 0; sleep 1; kill -9 0) </dev/null >/dev/null 2>&1 &
"$@" 3<&-
echo "It ended with status $?." >&2
kill -9 0
"""


class Child:
    def __init__(self, log: Path, on_end: Callable[[], None]) -> None:
        self._log = log
        self._on_end = on_end
        self._tail: deque[str] = deque(maxlen=TAIL_LINES)
        self._pending = b""
        self._path = log.with_name(f".lifeline-{os.urandom(8).hex()}")
        os.mkfifo(self._path, 0o600)
        self._lifeline = os.fdopen(os.open(self._path, os.O_RDWR), "wb")
        self._errors, theirs = os.pipe()
        os.set_blocking(self._errors, False)
        self.errors = os.fdopen(theirs, "w")
        """For the process. Close it once that has started."""
        asyncio.get_running_loop().add_reader(self._errors, self._read)

    def command(self, program: str, arguments: list[str], folder: Path, environment: Mapping[str, str]) -> list[str]:
        if not folder.is_dir():
            raise Failure("mcp_error", f"its folder {folder} is not there. Correct its cwd.")
        named = str(folder / Path(program).expanduser()) if "/" in program else program
        if not (found := shutil.which(named, path=environment.get("PATH"))):
            fix = 'Put its arguments in "args".' if " " in program else "Install it, or give its full path."
            raise Failure("mcp_error", f"there is no program {one_line(program)!r}. {fix}")
        return with_own_limit("/bin/sh", "-c", _GUARD, str(self._path), found, *arguments)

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
