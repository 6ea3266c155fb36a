"""Runs scripts in worker processes.

A script is deterministic given what it was fed, so it belongs to no worker: when its worker is lost or kept busy by
another script, it is fed its history again elsewhere, and its caller notices nothing.
"""

import asyncio
import json
import marshal
import re
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.problem import Problem
from berry_tui.base.values import Json, to_json
from berry_tui.scripts.feed import Feed, Step
from berry_tui.scripts.pool import Pool
from berry_tui.scripts.script import Advance, Program, Script
from berry_tui.scripts.wire import COMPUTE_SECONDS, REPLAY, STEP
from berry_tui.scripts.worker import Loss, Worker

_ENGINES = {"javascript": ("berry_tui.scripts.javascript", "_quickjs"), "lua": ("berry_tui.scripts.lua.engine", "lupa")}
"""For each language: the module that has its `Engine`, and the library that this needs."""

_MOST_CRASHES = 3
_ADVANCE = msgspec.json.Decoder(Advance)
_ESCAPE = re.compile(rb"\\\\|\\ud[89a-f][0-9a-f]{2}")


class Interpreters:
    def __init__(self, compute_seconds: float = COMPUTE_SECONDS) -> None:
        self._compute_seconds = compute_seconds
        self._pools: dict[str, Pool] = {}

    def open(self, language: str, program: Program) -> Script:
        return _Script(self._pool(language), program, self._compute_seconds)

    def warm(self, language: str) -> None:
        """Start a worker without waiting for it. Should that fail, the first script says why."""
        with suppress(Failure):
            self._pool(language).worker()

    async def close(self) -> None:
        await asyncio.gather(*(pool.close() for pool in self._pools.values()))

    def _pool(self, language: str) -> Pool:
        if language not in self._pools:
            self._pools[language] = Pool(_worker_command(language, self._compute_seconds))
        return self._pools[language]


def _worker_command(language: str, compute_seconds: float) -> list[str]:
    """Arguments for Python. Without `site` it starts much sooner, but must be told where its two packages are."""
    if language not in _ENGINES:
        raise Failure("script_error", f"Cannot run {language!r}; the languages are {', '.join(_ENGINES)}.")
    engine, library = _ENGINES[language]
    spec = find_spec(library)
    if not spec or not spec.origin:
        raise Failure("script_error", f"Cannot run {language}: {library} is missing. Install Berry again.")
    installed = Path(spec.origin).parents[1 if spec.submodule_search_locations else 0]
    folders = [str(Path(__file__).parents[2]), str(installed)]
    program = (
        f"import sys; sys.path += {folders!a}; from berry_tui.scripts.serve import serve; from {engine} import Engine; "
        f"serve(Engine, int(sys.argv[1]), {compute_seconds})"
    )
    return ["-I", "-S", "-X", "utf8", "-c", program]


class _Script:
    def __init__(self, pool: Pool, program: Program, compute_seconds: float) -> None:
        self._pool = pool
        self._program = program
        self._compute_seconds = compute_seconds
        self._feed = Feed()
        self._worker: Worker | None = None
        self._key = 0
        self._closed = False

    async def start(self, input: Json, *, seed: str, now: float) -> Advance:
        program, text = self._program, _encode(input)
        code = (program.source, program.file, program.first_line, to_json(program.tools))
        step = (*code, text, seed, float(now), program.edition)
        return await self._advance(step, len(text))

    async def resume(self, want: int, value: Json, error: Problem | None, *, now: float) -> Advance:
        text = _encode(value if error is None else {"code": error.code, "message": error.message})
        return await self._advance((want, error is not None, text, float(now)), len(text))

    def close(self) -> None:
        self._closed = True
        self._leave()
        self._feed.close()

    async def _advance(self, step: Step, size: int) -> Advance:
        try:
            advance = await self._run(marshal.dumps([step]))
        except BaseException:
            self.close()
            raise
        if self._worker and advance.error and advance.error.code == "quota":
            # A process seldom gets to give back all that a runaway took.
            self._worker.kill()
        if advance.done:
            self.close()
        elif not self._closed:
            self._feed.add(step, size + 64)
        return advance

    async def _run(self, steps: bytes) -> Advance:
        crashes = 0
        while crashes < _MOST_CRASHES:
            answer = await self._attempt(steps)
            if self._closed:
                raise self._stopped()
            if isinstance(answer, bytes):
                return _decode(answer)
            place = self._worker.place if self._worker else ""
            self._leave()
            if answer == "out of time":
                return self._fail(
                    f"computed for {self._compute_seconds:g} s without waiting for anything, and was stopped. "
                    "Look for an endless loop, or a pattern or regular expression that backtracks.",
                    place,
                )
            crashes += answer == "crashed"
        return self._fail(f"the process that runs it died {_MOST_CRASHES} times in a row, so it was not tried again.")

    async def _attempt(self, steps: bytes) -> bytes | Loss:
        if self._closed:
            raise self._stopped()
        worker = self._worker
        if not worker or not self._can_stay(worker):
            self._leave()
            worker = self._worker = self._pool.worker()
            self._key = worker.admit()
            for block in self._feed.blocks():
                answer = await worker.ask(REPLAY, self._key, block)
                if not isinstance(answer, bytes):
                    return answer
                if _decode(answer).done:
                    return "crashed"
                if self._closed or not self._can_stay(worker):
                    return "moved"
        return await worker.ask(STEP, self._key, steps)

    def _can_stay(self, worker: Worker) -> bool:
        return worker.alive and self._key in worker.keys and not (worker.stuck and self._pool.has_room)

    def _leave(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            if self._key in worker.keys:
                worker.forget(self._key)
            self._pool.retire_idle()

    def _fail(self, reason: str, place: str = "") -> Advance:
        return Advance(done=True, error=Problem("script_error", f"{place or self._program.file}: {reason}"))

    def _stopped(self) -> Failure:
        return Failure("closed", f"{self._program.file} has ended or was stopped.")


def _encode(value: Json) -> str:
    try:
        return to_json(value)
    except UnicodeEncodeError:
        return json.dumps(value)


def _decode(answer: bytes) -> Advance:
    # An engine escapes only those surrogates that are alone.
    if b"\\ud" in answer:
        answer = _ESCAPE.sub(lambda found: found[0] if len(found[0]) == 2 else rb"\ufffd", answer)
    try:
        return _ADVANCE.decode(answer)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        return Advance(done=True, error=Problem("script_error", f"The script gave a value that is not JSON: {error}."))
