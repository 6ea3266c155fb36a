"""Telling the files that a trigger's own work has changed from those that others changed meanwhile.

No system says who wrote a file. A change is taken for the work's own if it was made during one of its effects, and
that effect names the file, or the file is named after one that the run was given. Any other change fires the trigger,
since one run too many is better than a file that is never handled.
"""

import re
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import PurePath

from berry_tui.base.masking import masked
from berry_tui.base.values import Json, as_text
from berry_tui.protocol.events import RunStarted, Started
from berry_tui.runtime.steps.run import Run
from berry_tui.store.deliveries import Effect, Queue
from berry_tui.tools.scope import Scope

_KEPT_CHARACTERS = 200_000
_TICK_SECONDS = 0.02
"""How far the times of files may be behind the clock. Some file systems keep only even seconds."""


@contextmanager
def footprint(run: Run, started: Started | RunStarted, scope: Scope) -> Iterator[None]:
    """Note an outside effect, if a file trigger started the work. The note commits with the effect's intent."""
    journal = run.journal
    allowance = journal.state.work[started.call].allowance
    if not (allowance and allowance.watch):
        yield
        return
    queue, call = Queue(journal.database, allowance.watch, journal.state.id), f"{journal.state.id} {started.call}"
    paths = run.started.input.get("paths") if isinstance(run.started.input, dict) else None
    given = [path for path in paths if isinstance(path, str)] if isinstance(paths, list) else []
    effect = Effect(time.time(), None, masked(_text(started.name, started.input, scope))[:_KEPT_CHARACTERS], given)
    queue.note_effect(call, effect)
    try:
        yield
    finally:
        if not journal.closed:
            effect.ended = time.time()
            queue.note_effect(call, effect)


def _text(tool: str, input: Json, scope: Scope) -> str:
    if not isinstance(input, dict):
        return as_text(input)
    if tool.startswith("files."):
        return f"{input.get('path', '')}\n{input.get('to', '')}"
    if tool.startswith("process.") and "command" in input:
        from berry_tui.tools.shell import needs, programs

        variables = programs.known_variables(scope.environment.for_children, scope.folder)
        commands = list(programs.likely_commands(input["command"], variables, scope.folder))
        return "\n".join([input["command"].replace("\\ ", " "), *needs.scripts_run_by(commands, scope)])
    return "\n".join(map(as_text, input.values()))


def was_during(effect: Effect, moment: float) -> bool:
    slack = _TICK_SECONDS if moment % 1 else 2
    return effect.began - slack <= moment and (effect.ended is None or moment <= effect.ended)


def accounts_for(effect: Effect, path: str) -> bool:
    """Whether the effect names a file, or made it from one that it was given, as `a.txt` or `done/a.pdf` of `a.pdf`."""
    name = PurePath(path).name
    if re.search(rf"(?<![\w.-]){re.escape(name)}(?![\w.-])", effect.text):
        return True
    return path not in effect.given and any(f"{name}.".startswith(f"{PurePath(one).stem}.") for one in effect.given)
