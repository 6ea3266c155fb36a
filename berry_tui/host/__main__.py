"""The background host, as `host_command` starts it."""

import sys
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.host_process import CHECK, LOCK, STAY, SUCCEED
from berry_tui.host.daemon import check_host, run_host

settings, data, *options = sys.argv[1:]
home = Home(Path(settings), Path(data))
held_lock = int(options[options.index(LOCK) + 1]) if LOCK in options else None
try:
    if CHECK in options:
        check_host(home)
    else:
        sys.exit(run_host(home, exits_when_idle=STAY not in options, succeeds=SUCCEED in options, held_lock=held_lock))
except Failure as failure:
    sys.exit(failure.message)
