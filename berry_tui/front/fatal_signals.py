"""Putting the terminal back as it was when a signal ends the process, unless another job has it by then."""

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
    """Call `restore` when a fatal signal comes, and then let that signal end the process, so that its parent sees why.

    A signal that interrupts a write to the terminal is put off until the write is done, for at most 0.2 seconds.
    """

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
