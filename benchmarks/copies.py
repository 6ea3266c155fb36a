"""What a worker's own copy of the folder costs: making it, and merging ten changed files.

python -m benchmarks.copies [FILES ...]
"""

import asyncio
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from berry_tui.base.home import Home
from berry_tui.tools.copies.making import make
from berry_tui.tools.copies.merge import Merge
from berry_tui.tools.copies.places import Copy, name_copy
from berry_tui.tools.scope import Scope
from berry_tui.tools.workspace import Guard

CHANGED = 10


@contextmanager
def timed(label: str) -> Iterator[None]:
    wall, cpu = time.perf_counter(), time.process_time()
    yield
    print(f"{label}: {time.perf_counter() - wall:.2f} s, {time.process_time() - cpu:.2f} s of CPU")


def measure(root: Path, files: int) -> None:
    folder, home = root / "project", Home.at(root / "home")
    names = [f"package{number // 50}/module{number}.py" for number in range(files)]
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(f"# {name}\n" * 150)
    guard, copy = Guard(Scope(folder), home), Copy.named(home, "session", name_copy("1.1", "worker", folder))
    with timed(f"copy {files:,} files"):
        make(guard, copy, threading.Event())
    for name in names[:CHANGED]:
        (copy.folder / name).write_text("changed\n")
    with timed(f"merge {CHANGED} of them"):
        # As in a task, it is found once to ask about it, and again to be carried out.
        asyncio.run(Merge.find(guard, copy)).plan()
        assert asyncio.run(Merge.find(guard, copy)).carry_out(names)["files"] == CHANGED


if __name__ == "__main__":
    for count in sys.argv[1:] or ("100", "20000"):
        with TemporaryDirectory() as scratch:
            measure(Path(scratch).resolve(), int(count))
