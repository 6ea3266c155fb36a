"""The script workers that a process has started."""

from contextlib import suppress

import psutil

from tests.support.kept_workers import KEPT


def workers(parent=None):
    found, kept = [], {worker._process.pid for worker in KEPT.values()}
    for child in psutil.Process(parent).children():
        with suppress(psutil.NoSuchProcess):
            if child.pid not in kept and "scripts.serve" in " ".join(child.cmdline()):
                found.append(child)
    return found
