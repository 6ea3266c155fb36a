"""Saving what a session did as a test case."""

import re
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec
import yaml

from berry_tui.authoring.cases import STATUS, SUFFIX, Case, parse_cases, read_cases, routines_folder
from berry_tui.authoring.rehearsal import Verdict, rehearse
from berry_tui.authoring.verdict import Outcome
from berry_tui.base.failure import Failure
from berry_tui.base.home import Home
from berry_tui.base.limits import DEFAULT_LIMITS
from berry_tui.base.values import Json, JsonObject, as_text
from berry_tui.language.build import Build
from berry_tui.language.routine import Routine
from berry_tui.language.schemas import contract
from berry_tui.protocol import events
from berry_tui.protocol.events import parent_of
from berry_tui.runtime.builtin.registry import ALL_TOOLS
from berry_tui.runtime.talking.dialogue import SUMMARY_INSTRUCTIONS
from berry_tui.store.database import Database
from berry_tui.store.history import History
from berry_tui.store.listing import find_session
from berry_tui.store.records import kept_build

LONGEST_PATH = 200
_REPLAYED = re.compile(r"load|context\..*|runtime\.(context|task|user|ui)\..*|runtime\.session\.send")
"""Tools that do the same again by themselves. The results of all others are written into the case."""


class _Recorder:
    def __init__(self, build: Build, *, chat: bool) -> None:
        self.outcome = Outcome()
        self.messages: dict[int, Json] = {}
        self.answers: dict[str, Json] = {}
        self._chat = chat
        self._routines = {routine.name: routine for routine in build.routines.values()}
        self._inputs: dict[str, Json] = {}
        self._asked: dict[str, tuple[str, Json]] = {}
        self._replied: dict[str, events.Replied] = {}
        self._started: dict[str, events.Started] = {}
        self._ended: dict[str, events.Ended] = {}
        self._running: dict[str, str] = {}
        self._overlapping: set[str] = set()
        """Routines and tools that were called more than once at the same time."""
        self._concurrent = False

    def apply(self, event: events.Event) -> None:
        self.outcome.apply(event, chat=self._chat)
        match event:
            case events.Posted(source="user", to=""):
                self.messages[event.seq] = event.content if isinstance(event.content, str) else {"send": event.content}
            case events.Withdrawn():
                self.messages.pop(event.mail, None)
            case events.Entered() | events.Started(arm=True):
                self._inputs[event.call] = event.input
            case events.Asked() if event.instructions != SUMMARY_INSTRUCTIONS and not event.resent:
                self._asked[event.call] = event.name, self._inputs[parent_of(event.call)]
                self._begin(event.call, event.name)
            case events.Replied():
                self._replied[event.call] = event
                self._running.pop(event.call, None)
            case events.Started() if not event.routine:
                self._started[event.call] = event
                self._begin(event.call, event.name)
            case events.Started():
                self._concurrent |= event.task
            case events.Ended():
                self._ended[event.call] = event
                self._running.pop(event.call, None)
            case events.Requested(reason="question"):
                self.answers[event.call] = {STATUS: "expired"}
            case events.Answered(status="answered" | "declined") if event.call in self.answers:
                self.answers[event.call] = event.value if event.status == "answered" else {STATUS: "declined"}

    def _begin(self, call: str, name: str) -> None:
        if name in self._running.values():
            self._overlapping.add(name)
        self._concurrent |= bool(self._running)
        self._running[call] = name

    def replies(self) -> JsonObject:
        found = defaultdict(list)
        for call, (name, input) in self._asked.items():
            if (replied := self._replied.get(call)) and replied.retry_in is None:
                when = {"when": as_text(input)} if name in self._overlapping else {}
                delay = {"delay": replied.seconds} if self._concurrent and replied.seconds else {}
                found[name].append(when | _reply(replied, self._routines.get(name)) | delay)
        return dict(found)

    def tools(self) -> JsonObject:
        found = defaultdict(list)
        for call, started in self._started.items():
            if (ended := self._ended.get(call)) and not _REPLAYED.fullmatch(started.name) and _reached(started, ended):
                error, when = ended.error, {"when": started.input} if started.name in self._overlapping else {}
                result = {"error": error.message, "code": error.code} if error else {"value": ended.value}
                found[started.name].append(when | result)
        return dict(found)


def _reached(started: events.Started, ended: events.Ended) -> bool:
    """A call that is turned away for its name or its input never gets to the tool."""
    code, tool = ended.error.code if ended.error else "", ALL_TOOLS.get(started.name)
    if code == "invalid_input":
        return bool(tool and tool.input and not contract(tool.input).violation(started.input))
    return code not in ("unknown_tool", "masked_tool")


def _reply(replied: events.Replied, routine: Routine | None) -> JsonObject:
    if replied.error:
        return {"error": replied.error.message}
    if routine and (routine.output or routine.kind == "classifier") and not (replied.calls or replied.truncated):
        with suppress(msgspec.DecodeError):
            return {"output": msgspec.json.decode(replied.text)}
    calls = [{"name": call.name, "input": call.input} for call in replied.calls]
    parts = {"text": replied.text, "calls": calls, "truncated": replied.truncated}
    return {key: part for key, part in parts.items() if part} or {"text": ""}


async def record(
    home: Home, database: Database, session: str, file: Path | None, folders: Sequence[Path]
) -> tuple[Path, Verdict]:
    """Add a chat, or else the session's last run, to a file of cases, and play it once."""
    history = History(database, await find_session(database, session))
    state = await history.state()
    runs = [event async for event in history.since(1, "kind = 'runstarted'") if isinstance(event, events.RunStarted)]
    if not (runs := [run for run in runs if run.mode == ("chat" if state.chat else "run")]):
        raise Failure("usage", f"Session {state.id} has not run anything, so there is nothing to record.")
    if state.main_run and not state.chat:
        raise Failure("usage", f"The run of session {state.id} has not ended. Finish it: berry resume {state.id}")
    last, first = runs[-1], runs[0 if state.chat else -1]
    build = Build.load(await kept_build(database, state.id, last.revision))
    recorder = _Recorder(build, chat=state.chat)
    async for event in history.since(1 if state.chat else first.seq):
        recorder.apply(event)
    case = _as_case(f"as recorded in session {state.id}", first, recorder)
    file = file or _beside(build.routines[last.routine])
    where = [routines_folder(file, home), *folders]
    verdict = await rehearse(_with_case(file, case)[1], where, home)
    if verdict.problems and sorted(verdict.outcome.path) == sorted(case["expect"].get("path", ())):
        # Work that ran side by side took its turns in another order, which is no part of what it does.
        case["expect"].pop("path", None)
        verdict = await rehearse(_with_case(file, case)[1], where, home)
    text, _ = _with_case(file, case)
    try:
        with file.open("a", encoding="utf-8") as cases:
            cases.write(text)
    except OSError as error:
        raise Failure("usage", f"Cannot write {file}: {error.strerror}. Name another file with --to.") from error
    return file, verdict


def _as_case(name: str, started: events.RunStarted, recorder: _Recorder) -> JsonObject:
    outcome, chat = recorder.outcome, started.mode == "chat"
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
        cases = parse_cases(f"{file.read_text('utf-8-sig')}\n{text}", str(file))
        if len(cases) > count:
            return f"\n{text}", cases[-1]
    raise Failure("usage", f"A case cannot be added to {file}, whose cases do not start with '- '. Use another --to.")
