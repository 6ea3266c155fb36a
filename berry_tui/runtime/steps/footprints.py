"""Telling the files that a trigger's own work has changed from those that others changed meanwhile.

No system says who wrote a file. A change is taken for the work's own only if it was made during an effect that accounts
for it. Any other change fires the trigger, since one run too many is better than a file that is never handled.
"""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePath

from berry_tui.base.masking import masked
from berry_tui.base.paths import lies_in, real_path
from berry_tui.base.text import well_formed
from berry_tui.base.values import Json, as_text
from berry_tui.protocol.events import RunStarted, Started
from berry_tui.runtime.steps.run import Run
from berry_tui.store.deliveries import Effect, Queue
from berry_tui.tools.scope import Scope

_KEPT_CHARACTERS = 200_000
_OF_KNOWN_REACH = ("files.", "web.", "runtime.notify")
"""These tools change no file but those that they name."""
_TICK_SECONDS = 0.02
"""How far the times of files may be behind the clock. Some file systems keep only even seconds."""


@contextmanager
def footprint(
    run: Run, started: Started | RunStarted, scope: Scope, named: Callable[[], tuple[str, ...]] = tuple
) -> Iterator[None]:
    """Note an outside effect, if a file trigger started the work. The note commits with the effect's intent."""
    journal = run.journal
    allowance = journal.state.work[started.call].allowance
    if not (allowance and allowance.watch):
        yield
        return
    queue, call = Queue(journal.database, allowance.watch, journal.state.id), f"{journal.state.id} {started.call}"
    paths = run.started.input.get("paths") if isinstance(run.started.input, dict) else None
    given = [path for path in paths if isinstance(path, str)] if isinstance(paths, list) else []
    if started.name.startswith(_OF_KNOWN_REACH):
        effect = Effect(time.time(), None, "", [], only=[well_formed(path) for path in named()])
    else:
        text = masked(_text(started.name, started.input, scope))[:_KEPT_CHARACTERS]
        effect = Effect(time.time(), None, text, given, list(_written(scope.real_folder, given)), run.started.at)
    queue.note_effect(call, effect)
    try:
        yield
    finally:
        if not journal.closed:
            effect.ended = time.time()
            queue.note_effect(call, effect)


def _written(folder: Path, paths: list[str]) -> Iterator[float]:
    for path in paths:
        with suppress(OSError, ValueError):
            yield (folder / path).stat().st_mtime


def _text(tool: str, input: Json, scope: Scope) -> str:
    if not isinstance(input, dict):
        return as_text(input)
    if tool.startswith("process.") and "command" in input:
        from berry_tui.tools.shell import needs, programs

        variables = programs.known_variables(scope.environment.for_children, scope.folder)
        commands = list(programs.likely_commands(input["command"], variables, scope.folder))
        return "\n".join([input["command"].replace("\\ ", " "), *needs.scripts_run_by(commands, scope)])
    return "\n".join(map(as_text, input.values()))


def _is_before(moment: float, by_the_clock: float) -> bool:
    return moment < by_the_clock - (_TICK_SECONDS if moment % 1 else 2)


def was_during(effect: Effect, moment: float) -> bool:
    return not _is_before(moment, effect.began) and (effect.ended is None or moment <= effect.ended)


def accounts_for(effect: Effect, shown: str, path: Path, written: float) -> bool:
    """Whether the effect names a file, or made it from one that it was given, as `a.txt` or `done/a.pdf` of `a.pdf`."""
    if effect.only is not None:
        return lies_in(well_formed(real_path(str(path))), *effect.only)
    is_named = bool(re.search(rf"(?<![\w.-]){re.escape(PurePath(shown).name)}(?![\w.-])", effect.text))
    # Content that is older than the run, and is not what the run was given, has been brought from elsewhere.
    was_brought = _is_before(written, effect.run_began) and written not in effect.given_written
    if shown in effect.given:
        return is_named and not was_brought
    is_named_after = any(f"{PurePath(shown).name}.".startswith(f"{PurePath(one).stem}.") for one in effect.given)
    return is_named or (is_named_after and not was_brought)


def leaves_doubt(effect: Effect, written: float) -> bool:
    """Whether the person may have saved a file that the effect accounts for. One that was only moved keeps its time."""
    return effect.only is None and written not in effect.given_written
