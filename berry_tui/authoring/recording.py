"""Saving what a session did as a test case."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec
import yaml

from berry_tui.authoring.cases import SUFFIX, Case, parse_cases, read_cases, routines_folder
from berry_tui.authoring.recorder import Recorder
from berry_tui.authoring.rehearsal import rehearse
from berry_tui.base.config import HookEvent
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.limits import DEFAULT_LIMITS
from berry_tui.base.saved_text import exact_text, read_saved, saved_like, with_line_ends_of
from berry_tui.base.values import JsonObject
from berry_tui.language.build import Build
from berry_tui.language.routine import Routine
from berry_tui.protocol import events
from berry_tui.protocol.passwords import hidden
from berry_tui.runtime.hooks.round import ROUND
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.listing import find_session
from berry_tui.store.records import kept_build

LONGEST_PATH = 200

_ROUNDS = {ROUND + event for event in get_args(HookEvent)}
_ENTERING = (events.Purpose.OCCURRENCE, events.Purpose.BUTTON)


class Recording(NamedTuple):
    file: Path
    text: str
    problems: list[str]
    """Why the case does not pass. With any, it has not been added to the file."""


async def record(
    home: Home, database: Database, session: str, run: str, file: Path | None, folders: Sequence[Path]
) -> Recording:
    """Add one run, or else the session's last chat or run, to a file of cases, if it passes when it is played."""
    history = History(database, await find_session(database, session))
    state = await history.state()
    runs = [await _one_run(history, run, state.id)] if run else await _last_runs(history)
    if not runs:
        raise Failure("usage", f"Session {state.id} has not run anything, so there is nothing to record.")
    first, last = runs[0], runs[-1]
    happened = hidden(await _events(history, first, alone=bool(run)), state.passwords)
    first = hidden(first, state.passwords)
    # A run that `berry run` began may have been talked to since.
    chat = first.purpose is events.Purpose.CHAT or any(
        isinstance(one, events.Read) and one.source == "user" for one in happened
    )
    if first.call in state.runs and not chat:
        fix = f"Finish it: berry resume {state.id}" if first.purpose.is_main else "Wait for it, or name another."
        raise Failure("usage", f"The run of session {state.id} has not ended. {fix}")
    build = Build.load(await kept_build(database, state.id, last.revision))
    recorder = Recorder(build, first, chat=chat)
    for event in happened:
        recorder.apply(event)
        if not chat and isinstance(event, events.Ended) and event.call == first.call:
            break
    case = _as_case(f"as recorded in {f'run {run} of ' * bool(run)}session {state.id}", first, recorder)
    file = file or _beside(build.routines[last.routine])
    text, read = _with_case(file, case)
    where = [routines_folder(file, home), *folders]
    problems, outcome = await rehearse(read, where, home)
    if problems and sorted(outcome.path) == sorted(case["expect"].get("path", ())):
        # Work that ran side by side took its turns in another order, which is no part of what it does.
        case["expect"].pop("path", None)
        text, read = _with_case(file, case)
        problems, _ = await rehearse(read, where, home)
    if not problems:
        _append(file, text)
    return Recording(file, text, problems)


async def _one_run(history: History, run: str, session: str) -> events.RunStarted:
    if not (started := await history.run(run)):
        raise Failure("usage", f"Session {session} has no run {run}. 'berry trace {session}' shows their numbers.")
    if started.tool or not (started.purpose.is_main or started.purpose in _ENTERING):
        raise Failure("usage", f"Run {run} entered no routine, so it cannot be a case. Name another.")
    return started


async def _events(history: History, first: events.RunStarted, *, alone: bool) -> list[events.AnyEvent]:
    """What has happened since a run began or, `alone`, what that run did and the messages that it took."""
    found, taken, hooks, occurrences = [], {first.mail}, set(), set()
    async for event in history.since(first.mail or first.seq):
        call = getattr(event, "call", "")
        is_round = isinstance(event, events.Started) and event.name in _ROUNDS
        if is_round or call in hooks or events.parent_of(call) in hooks:
            hooks.add(call)  # A case is played without hooks.
            continue
        if isinstance(event, events.RunStarted) and event.purpose is events.Purpose.OCCURRENCE:
            occurrences.add(call)  # A case is given the result of making a schedule, so none fires in it.
        run = events.run_of(call) or first.call
        if run == first.call or (not alone and int(run) > first.seq and run not in occurrences):
            found.append(event)
            taken.add(getattr(event, "mail", 0))
            if alone and isinstance(event, events.Ended) and event.call == first.call:
                break
    return [one for one in found if not (alone and isinstance(one, events.Posted)) or one.seq in taken]


async def _last_runs(history: History) -> list[events.RunStarted]:
    """A case is one run, or a chat with one agent. This is the last of either."""
    runs: list[events.RunStarted] = []
    async for run in history.since(1, "kind = 'runstarted'"):
        if isinstance(run, events.RunStarted) and run.purpose.is_main:
            if not (runs and run.purpose is runs[-1].purpose is events.Purpose.CHAT and run.name == runs[-1].name):
                runs.clear()
            runs.append(run)
    return runs


def _append(file: Path, text: str) -> None:
    try:
        old = exact_text(saved := file.read_bytes() if file.exists() else b"")
        with file.open("ab") as cases:
            cases.write(saved_like(saved, old + with_line_ends_of(old, text))[len(saved) :])
    except OSError as error:
        raise Failure("usage", f"Cannot write {file}: {error.strerror}. Name another file with --to.") from error


def _as_case(name: str, started: events.RunStarted, recorder: Recorder) -> JsonObject:
    outcome, chat = recorder.outcome, recorder.chat
    expect: JsonObject = {"path": outcome.path} if len(outcome.path) <= LONGEST_PATH else {}
    if outcome.error:
        expect["error"] = outcome.error.message
    elif outcome.output is not msgspec.UNSET:
        expect["output"] = outcome.output
    if outcome.emits:
        expect["emits"] = outcome.emits
    limits = {name: limit for name, limit in started.limits.items() if limit != DEFAULT_LIMITS[name]}
    optional = {
        "limits": {name: limit if limit % 1 else int(limit) for name, limit in limits.items()},
        "replies": recorder.replies(),
        "tools": recorder.tools(),
        "answers": list(recorder.answers.values()),
    }
    return {
        "name": name,
        "run": started.name,
        "clock": datetime.fromtimestamp(started.at, UTC).isoformat(timespec="seconds"),
        **({"messages": list(recorder.messages.values())} if chat else {"input": started.input}),
        **{key: part for key, part in optional.items() if part},
        "expect": expect,
    }


def _beside(routine: Routine) -> Path:
    source = Path(routine.scope, routine.file)
    return (source if source.is_absolute() and source.is_file() else Path(source.name)).with_suffix(SUFFIX)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, style if value.isprintable() else '"')


# PyYAML writes YAML 1.1, and would leave unquoted the text that only 1.2 takes for a number.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"0o[0-7]+$|[-+]?(\.\d+|\d+(\.\d*)?)([eE][-+]?\d+)?$"), list("-+.0123456789")
)


def _with_case(file: Path, case: JsonObject) -> tuple[str, Case]:
    """The text to append, and the case as it will then be read."""
    text = yaml.dump([case], Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
    if not file.exists() or not file.stat().st_size:
        return text, parse_cases(text, str(file))[-1]
    count = len(read_cases(file))
    with suppress(Failure):
        cases = parse_cases(f"{read_saved(file)}\n{text}", str(file))
        if len(cases) > count:
            return f"\n{text}", cases[-1]
    raise Failure("usage", f"A case cannot be added to {file}, whose cases do not start with '- '. Use another --to.")
