"""The background host, as `spawn_host` starts it."""

import sys
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.host.daemon import run_host

try:
    sys.exit(run_host(Home(Path(sys.argv[1]), Path(sys.argv[2])), exits_when_idle=True))
except Failure as failure:
    sys.exit(failure.message)
