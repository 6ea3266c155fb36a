"""The script workers that a process has started."""

from contextlib import suppress

import psutil


def workers(parent=None):
    found = []
    for child in psutil.Process(parent).children():
        with suppress(psutil.NoSuchProcess):
            if "scripts.serve" in " ".join(child.cmdline()):
                found.append(child)
    return found
