import os
import subprocess

from berry_tui.base.host_process import host_log
from tests.support.harness import command_line


def test_a_host_that_cannot_be_started_is_explained(home):
    host_log(home).mkdir()
    primary, secondary = os.openpty()
    try:
        done = subprocess.run(
            command_line("chat", "--plain"),
            stdin=secondary,
            stdout=secondary,
            stderr=subprocess.PIPE,
            text=True,
            timeout=60,
        )
    finally:
        os.close(primary)
        os.close(secondary)
    assert done.returncode == 1
    assert "Cannot use the host" in done.stderr and "Traceback" not in done.stderr
