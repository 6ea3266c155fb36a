"""Putting the terminal back as it was before a signal ends the process."""

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import Timer

FATAL = (
    *(signal.SIGHUP, signal.SIGINT, signal.SIGQUIT, signal.SIGTERM, signal.SIGABRT, signal.SIGUSR1, signal.SIGUSR2),
    *(signal.SIGALRM, signal.SIGVTALRM, signal.SIGPROF, signal.SIGXCPU),
)
_MOST_TRIES = 20


@contextmanager
def before_fatal_signals(restore: Callable[[], None]) -> Iterator[None]:
    """Each signal still ends the process at once, so its parent sees why. Drafts are on disk already."""

    tries = iter(range(_MOST_TRIES))

    def end(number: int, _: object) -> None:
        if _is_writing() and next(tries, None) is not None:
            Timer(0.01, os.kill, (os.getpid(), number)).start()
            return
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


def _is_writing() -> bool:
    """Whether a signal has come in the middle of a buffered write. Python lets its handler write nothing then."""
    try:
        with suppress(OSError, ValueError):
            sys.stdout.flush()
            sys.stderr.flush()
    except RuntimeError:
        return True
    return False


def in_background() -> bool:
    """Whether another job has the terminal, as the shell does after ctrl+z. Its settings must then be left alone."""
    with suppress(OSError):
        return os.tcgetpgrp(0) != os.getpgrp()
    return False
