"""From a session's first message to the model's reply, with Git's state to read, and the size of that request.

    python -m benchmarks.first_request [--files 0 100 20000] [--sessions 20]

With 0 files the folder is no repository. The model is on loopback, and answers at once.
"""

import argparse
import asyncio
import json
import os
import statistics
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from berry_tui.base.home import Home
from tests.support.harness import Berry
from tests.support.repositories import commit, run_git


async def measure(root: Path, files: int, sessions: int) -> str:
    (folder := root / "project").mkdir()
    if files:
        commit(folder, "Start", {"README.md": ""})
        for number in range(files):
            (folder / f"part{number // 100}").mkdir(exist_ok=True)
            (folder / f"part{number // 100}/file{number}.py").write_text(f"value = {number}\n")
        run_git(folder, "add", "-A")
        run_git(folder, "-c", "gc.auto=0", "commit", "-q", "-m", "Add the parts")
        (folder / "notes.txt").touch()
    berry, seconds = Berry(Home.at(root / "home"), folder), []
    server = berry.serve()
    try:
        for _ in range(sessions):
            await berry.chat("assistant", mode="ask")
            await berry.until(lambda: berry.follower.ready)
            began = time.monotonic()
            await berry.say("hello")
            seconds.append(time.monotonic() - began)
    finally:
        await berry.close()
    told = sum("notes.txt" in json.dumps(body) for body in server.requests)
    size = int(server.headers[-1]["content-length"])
    return f"{statistics.median(seconds) * 1000:.0f} ms, {size:,} bytes, the status in {told} of {sessions}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--files", type=int, nargs="+", default=[0, 100, 20_000])
    parser.add_argument("--sessions", type=int, default=20)
    options = parser.parse_args()
    for files in options.files:
        with TemporaryDirectory() as root:
            os.environ.update(HOME=root, BERRY_LOCAL_SERVERS="", BERRY_NOTIFY="")
            print(f"{files:,} files: {asyncio.run(measure(Path(root), files, options.sessions))}", flush=True)


if __name__ == "__main__":
    main()
