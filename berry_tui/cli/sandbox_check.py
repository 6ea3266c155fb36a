"""For `berry doctor`: opening this folder's sandbox, and trying it."""

import os
import sys
from pathlib import Path

from berry_tui.base.environment import Environment
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.tools.sandbox.obstacles import NO_SANDBOX, fix_for
from berry_tui.tools.sandbox.service import Sandboxes
from berry_tui.tools.scope import Policy, Scope
from berry_tui.tools.tracking.service import Tracking


async def check_sandbox(home: Home, folder: str) -> str:
    sandboxes = Sandboxes(home, lambda: Tracking(home))
    try:
        await sandboxes.prove(Scope(Path(folder), Environment(dict(os.environ)), Policy("auto")))
    except Failure as failure:
        if failure.code != NO_SANDBOX:
            raise
        why = failure.message
        raise Failure("warning", f"There is none, so commands ask first: {why}.\n{fix_for(why)}") from failure
    finally:
        await sandboxes.close()
    return f"{'Seatbelt' if sys.platform == 'darwin' else 'Bubblewrap'} has passed its probes."
