"""One prompt in a Lua runtime of its own. Only strings and numbers cross, and the prompt reaches no Python object."""

import _weakref
import os

from lupa import lua55  # type: ignore[import-untyped]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MODULES = (
    *("errors", "values", "memory", "order", "json", "fibers", "base", "prose", "store", "messages"),
    *("turns", "tools", "models", "globals", "fanout", "sections", "main"),
)
_LINK = b"""
local names, allow_bytes, used_bytes, tell_place = ...
local host = {allow_bytes = allow_bytes, used_bytes = used_bytes, tell_place = tell_place}
for index, code in ipairs({select(5, ...)}) do
  host[names[index]] = load(code, "=berry", "b")(host)
end
return host.main.start, host.main.resume, host.main.exhaust
"""


def _compile() -> list[bytes]:
    """Without line numbers, so that no message points into Berry's own Lua."""
    lua, compiled = lua55.LuaRuntime(encoding=None), []
    for name in _MODULES:
        with open(os.path.join(os.path.dirname(__file__), f"{name}.lua"), "rb") as file:  # noqa: PTH118, PTH120, PTH123
            compiled.append(lua.execute(b"return string.dump(assert(load(...)), true)", file.read(), name.encode()))
    return compiled


_COMPILED = _compile()


class Engine:
    tell_place: "Callable[[str], None]"

    def __init__(self) -> None:
        self.done = False
        lua = self._lua = lua55.LuaRuntime(
            encoding=None, register_eval=False, register_builtins=False, max_memory=0, string_hash_seed=1
        )
        # Without a cycle, Lua's memory is freed with the engine, and not whenever Python next collects garbage.
        engine = _weakref.proxy(self)
        self._start, self._resume, self._exhaust = lua.execute(
            _LINK,
            lua.table_from([name.encode() for name in _MODULES]),
            lambda count: engine._lua.set_max_memory(count),
            lambda: engine._lua.get_memory_used(),
            lambda place: engine.tell_place(place.decode(errors="replace")),
            *_COMPILED,
        )

    def start(
        self, source: str, file: str, first_line: int, tools: str, input: str, seed: str, now: float, edition: int
    ) -> str:
        return self._step(self._start, source.encode(), file.encode(), input.encode(), now)

    def resume(self, want: int, failed: bool, outcome: str, now: float) -> str:
        return self._step(self._resume, want, failed, outcome.encode(), now)

    def _step(self, step: "Callable[..., bytes]", *arguments: object) -> str:
        # What is handed in must always fit, since running out in the middle of that would end the process.
        self._lua.set_max_memory(0)
        try:
            report = step(*arguments)
        except lua55.LuaMemoryError:
            self._lua.set_max_memory(0)
            report = self._exhaust()
        self.done = report.startswith(b'{"done":true')
        return report.decode(errors="replace")
