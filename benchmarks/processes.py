"""Accounting for every process of the program under measurement, its daemons and workers included."""

import ctypes
import re
import resource
import signal
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

_SET_CHILD_SUBREAPER = 36


class ProcessTree:
    """All that this process starts from now on. Only one may be open at a time."""

    def __init__(self) -> None:
        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)  # A daemon then stays our descendant.
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # So that `close` runs under `timeout` too.
        self._earlier = set(psutil.Process().children(recursive=True))
        self._reaped_earlier = reaped_cpu_seconds()

    def members(self) -> list[psutil.Process]:
        return [one for one in psutil.Process().children(recursive=True) if one not in self._earlier]

    def cpu_seconds(self) -> float:
        return self._total(_cpu_seconds) + reaped_cpu_seconds() - self._reaped_earlier

    def resident_mib(self) -> float:
        """Pages that processes share count once for each."""
        return self._total(lambda process: process.memory_info().rss / 2**20)

    def peak_mib(self) -> float:
        """The sum of the living processes' own peaks."""
        return sum(self.peaks_mib().values())

    def peaks_mib(self) -> dict[int, float]:
        peaks = {}
        for process in self.members():
            with suppress(OSError):
                if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
                    peaks[process.pid] = int(found[1]) / 1024
        return peaks

    def settle(self, limit_seconds: float) -> None:
        """Wait until it uses under a fifth of a core."""
        deadline, used = time.monotonic() + limit_seconds, -1.0
        while time.monotonic() < deadline and (now := self.cpu_seconds()) - used > 0.05:
            used = now
            time.sleep(0.25)

    def close(self) -> None:
        for end in (psutil.Process.terminate, psutil.Process.kill):
            members = self.members()
            for process in members:
                with suppress(psutil.Error):
                    end(process)
            psutil.wait_procs(members, timeout=1)

    def _total(self, amount: Callable[[psutil.Process], float]) -> float:
        total = 0.0
        for process in self.members():
            with suppress(psutil.Error, OSError):
                total += amount(process)
        return total


def reaped_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _cpu_seconds(process: psutil.Process) -> float:
    times = process.cpu_times()
    clock = ~process.pid << 3 | 2  # Linux's CPU clock for a process. It counts nanoseconds, where /proc counts 10 ms.
    return time.clock_gettime(clock) + times.children_user + times.children_system
