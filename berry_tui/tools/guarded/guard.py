"""A program that runs one server, of MCP or ACP, and ends all that it has started once it or the host has gone.

Its arguments are a file descriptor and a number of bytes. The descriptor is a pipe that only the host holds open, so
it closes however the host ends, even by kill -9. That many bytes of standard input are JSON: the server's command, its
folder, its environment, and the name of the variable that marks its processes. The rest of the input is the server's.
"""

import ctypes
import json
import os
import signal
import sys
import time
from _thread import start_new_thread
from contextlib import suppress
from queue import SimpleQueue

GRACE_SECONDS = 1

_PR_SET_CHILD_SUBREAPER = 36


def main(lifeline: int, size: int) -> None:
    orders = b""
    while len(orders) < size:
        orders += os.read(0, size - len(orders)) or sys.exit()
    command, folder, variables, mark = json.loads(orders)
    if sys.platform == "linux":
        # A descendant whose parent ends becomes this process's child, so none can get out of sight.
        ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    endings: SimpleQueue[object] = SimpleQueue()
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: endings.put(None))
    os.set_inheritable(lifeline, False)
    try:
        os.chdir(folder)
        server = os.posix_spawn(command[0], command, variables, setpgroup=0, setsigdef=(signal.SIGPIPE, signal.SIGXFSZ))
    except (OSError, ValueError) as error:
        sys.exit(f"Its folder, arguments or variables cannot be used: {error}.")
    start_new_thread(lambda: endings.put(os.read(lifeline, 1)), ())
    start_new_thread(_collect, (server, endings))
    endings.get()
    if sys.platform != "linux" or _has_children():  # Most servers leave nothing, and psutil is slow to load.
        _end_all(mark, variables[mark])


def _has_children() -> bool:
    try:
        os.waitpid(-1, os.WNOHANG)
    except ChildProcessError:
        return False
    return True


def _collect(server: int, endings: SimpleQueue[object]) -> None:
    """Wait for each child, so that none stays as a zombie, and report the server's end."""
    with suppress(ChildProcessError):
        while True:
            child, status = os.wait()
            if child == server:
                code = os.waitstatus_to_exitcode(status)
                with suppress(OSError):  # The host has gone.
                    os.write(2, b"It ended with status %d.\n" % (code if code >= 0 else 128 - code))
                endings.put(None)


def _end_all(mark: str, value: str) -> None:
    """Ask every process to end, and kill those that stay. It looks again, since one may start another meanwhile."""
    import psutil

    def left() -> set[psutil.Process]:
        found, descendants = set(), set(psutil.Process().children(recursive=True))
        for process in psutil.process_iter():
            with suppress(psutil.Error, OSError):
                # On macOS, an orphan is known only by its session or its mark.
                ours = process in descendants or os.getsid(process.pid) == me or process.environ().get(mark) == value
                if ours and process.pid != me and process.status() != psutil.STATUS_ZOMBIE:
                    process.send_signal(0)  # One that runs as another user cannot be ended, and is not waited for.
                    found.add(process)
        return found

    me, deadline = os.getpid(), time.monotonic() + GRACE_SECONDS
    asked: set[psutil.Process] = set()
    while processes := left():
        late = time.monotonic() > deadline
        for process in processes if late else processes - asked:
            with suppress(psutil.Error):
                process.send_signal(signal.SIGKILL if late else signal.SIGTERM)
        asked |= processes
        time.sleep(0.05)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
