"""A fatal signal ends the process only after the terminal has been put back."""

import signal
import subprocess
import sys

IN_A_WRITE = """
import io, os, signal, sys, time
from berry_tui.front.fatal_signals import before_fatal_signals

class Interrupted(io.FileIO):
    def write(self, data):
        if bytes(data) == b"drawn ":
            signal.raise_signal(signal.SIGTERM)
        return super().write(data)

sys.stdout = io.TextIOWrapper(io.BufferedWriter(Interrupted(1, "w")))
with before_fatal_signals(lambda: print("restored", flush=True)):
    print("drawn ", end="", flush=True)
    time.sleep(20)
"""


def test_one_that_comes_in_the_middle_of_a_write_waits_for_its_end():
    done = subprocess.run([sys.executable, "-c", IN_A_WRITE], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("drawn restored\n", -signal.SIGTERM)
