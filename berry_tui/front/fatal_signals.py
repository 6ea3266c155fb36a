"""Putting the terminal back as it was before a signal ends the process."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

FATAL = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGABRT, signal.SIGUSR1, signal.SIGUSR2),
    *(signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF, signal.SIGXCPU),
)


@contextmanager
def before_fatal_signals(restore: Callable[[], None]) -> Iterator[None]:
    """Each signal still ends the process at once, so its parent sees why. Drafts are on disk already."""

    def end(number: int, _: object) -> None:
        try:
            restore()
        finally:
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)

    usual = {number: signal.signal(number, end) for number in FATAL if signal.getsignal(number) is not signal.SIG_IGN}
    try:
        yield
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)


def in_background() -> bool:
    """Whether another job has the terminal, as the shell does after ctrl+z. Its settings must then be left alone."""
    with suppress(OSError):
        return os.tcgetpgrp(0) != os.getpgrp()
    return False
