"""One JavaScript routine in a QuickJS runtime of its own. This runs inside a worker."""

import os

import _quickjs  # type: ignore[import-not-found]

from berry_tui.scripts.wire import MEMORY_MIB

_STACK_BYTES = 4 << 20
_RESERVE_MIB = 16
_START, _RESUME, _REPORT, _FAIL = range(4)
_NEVER_SETTLES = "awaits a promise that can never settle; only `tools` and `context` give something to wait for."


def _compile_prelude() -> bytes:
    parts = []
    for name in ("values.js", "console.js", "messages.js", "prelude.js"):
        with open(os.path.join(os.path.dirname(__file__), name)) as file:  # noqa: PTH118, PTH120, PTH123
            parts.append(file.read())
    source = f"(() => {{'use strict'; const MEMORY_MIB = {MEMORY_MIB};\n{''.join(parts)}\nreturn drive}})()"
    return bytes(_quickjs.Context().compile(source, "berry"))


_PRELUDE = _compile_prelude()


class Engine:
    def __init__(self) -> None:
        self.done = False
        self._context = _quickjs.Context()
        self._context.set_memory_limit(MEMORY_MIB << 20)
        self._context.set_max_stack_size(_STACK_BYTES)
        self._drive = self._context.eval_bytecode(_PRELUDE)

    def start(
        self, source: str, file: str, first_line: int, tools: str, input: str, seed: str, now: float, edition: int
    ) -> str:
        try:
            self._drive(_START, file, tools, input, seed, now, edition)
            # Blank lines in front make the engine's line numbers those of the file.
            self._context.module("\n" * (first_line - 1) + source)
            return self._settle()
        except (_quickjs.JSException, ValueError) as error:
            return self._fail(str(error))

    def resume(self, want: int, failed: bool, outcome: str, now: float) -> str:
        try:
            self._drive(_RESUME, want, failed, outcome, now)
            return self._settle()
        except _quickjs.JSException as error:
            return self._fail(str(error))

    def _settle(self) -> str:
        while self._context.execute_pending_job():
            pass
        return self._report()

    def _fail(self, reason: str) -> str:
        self._context.set_memory_limit((MEMORY_MIB + _RESERVE_MIB) << 20)
        self._drive(_FAIL, reason)
        return self._report()

    def _report(self) -> str:
        report: str | None = self._drive(_REPORT)
        if report is None:
            # With no memory left to pass a rejection on, a promise just stays pending.
            full = self._context.memory()["malloc_size"] > (MEMORY_MIB - 1) << 20
            return self._fail("InternalError: out of memory" if full else _NEVER_SETTLES)
        self.done = report.startswith('{"done":true')
        return report
