"""One prompt in a Lua runtime of its own. Only strings and numbers cross, and the prompt reaches no Python object."""

import os

from lupa import lua55  # type: ignore[import-untyped]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_MODULES = (
    *("errors", "values", "json", "fibers", "base", "prose", "store", "messages"),
    *("turns", "tools", "models", "globals", "fanout", "sections", "main"),
)
_FIRST_BYTES = 256 << 20
_OUT_OF_MEMORY = '{"done":true,"error":{"code":"quota","message":"The prompt ran out of memory. Keep less in Lua."}}'
_LINK = b"""
local names, allow_bytes, tell_place = ...
local host = {allow_bytes = allow_bytes, tell_place = tell_place}
for index, code in ipairs({select(4, ...)}) do
  host[names[index]] = load(code, "=berry", "b")(host)
end
return host.main.start, host.main.resume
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
            encoding=None, register_eval=False, register_builtins=False, max_memory=_FIRST_BYTES, string_hash_seed=1
        )
        names = lua.table_from([name.encode() for name in _MODULES])
        self._start, self._resume = lua.execute(_LINK, names, lua.set_max_memory, self._tell, *_COMPILED)

    def start(self, source: str, file: str, first_line: int, tools: str, input: str, seed: str, now: float) -> str:
        return self._step(self._start, source.encode(), file.encode(), input.encode(), now)

    def resume(self, want: int, failed: bool, outcome: str, now: float) -> str:
        return self._step(self._resume, want, failed, outcome.encode(), now)

    def _tell(self, place: bytes) -> None:
        self.tell_place(place.decode(errors="replace"))

    def _step(self, step: "Callable[..., bytes]", *arguments: object) -> str:
        # What is handed in must always fit, since running out in the middle of that would end the process.
        self._lua.set_max_memory(0)
        try:
            report = step(*arguments).decode(errors="replace")
        except lua55.LuaMemoryError:
            report = _OUT_OF_MEMORY
        self.done = report.startswith('{"done":true')
        return report
