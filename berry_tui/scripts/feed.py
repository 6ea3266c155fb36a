"""All that a script has been fed, from which another worker can bring it to the same point."""

import marshal
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import IO

Step = tuple[object, ...]

_BLOCK_BYTES = 16 << 10
_MEMORY_BYTES = 1 << 20


class Feed:
    """Steps in blocks, small enough for other scripts to get a turn in between. Old blocks go to a nameless file."""

    def __init__(self) -> None:
        self._file: IO[bytes] | None = None
        self._filed_sizes: list[int] = []
        self._blocks: list[bytes] = []
        self._steps: list[Step] = []
        self._step_bytes = 0

    def add(self, step: Step, size: int) -> None:
        self._steps.append(step)
        self._step_bytes += size
        if self._step_bytes >= _BLOCK_BYTES:
            self._blocks.append(marshal.dumps(self._steps))
            self._steps, self._step_bytes = [], 0
            if sum(map(len, self._blocks)) > _MEMORY_BYTES:
                # Without room on disk, the blocks stay in memory.
                with suppress(OSError):
                    self._file_blocks()

    def blocks(self) -> Iterator[bytes]:
        if self._file:
            offset = 0
            for size in self._filed_sizes:
                yield os.pread(self._file.fileno(), size, offset)
                offset += size
        yield from self._blocks
        if self._steps:
            yield marshal.dumps(self._steps)

    def close(self) -> None:
        if self._file:
            self._file.close()
        self._file, self._blocks, self._steps = None, [], []

    def _file_blocks(self) -> None:
        from tempfile import TemporaryFile

        self._file = self._file or TemporaryFile(buffering=0)  # noqa: SIM115
        data = b"".join(self._blocks)
        if os.pwrite(self._file.fileno(), data, sum(self._filed_sizes)) == len(data):
            self._filed_sizes += map(len, self._blocks)
            self._blocks = []
