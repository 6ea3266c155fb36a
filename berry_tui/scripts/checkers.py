"""Syntax checks for the build. Each gives the line within the source and what is wrong there, or None."""

import re
from collections.abc import Callable

Fault = tuple[int, str]

# A module's imports are loaded after it is parsed and before it runs, so one that cannot load stops it in between.
_STOPPER = 'import "berry:check";'
_IMPORT = re.compile(r"(?<![\w$])import(?![\w$])")
_REEXPORT = re.compile(r"""\bfrom\s*["']""")
_NO_IMPORTS = "a routine cannot import; list other routines under `tools` and call them"
_LINE = re.compile(r"<input>:(\d+)")


def check_javascript(source: str) -> Fault | None:
    import _quickjs  # type: ignore[import-not-found]

    if "\0" in source:
        return source.count("\n", 0, source.index("\0")) + 1, "a NUL character in the code; write it as \\0"
    context = _quickjs.Context()

    def parse(text: str) -> Fault | None:
        try:
            context.module(_STOPPER + text)
        except _quickjs.JSException as error:
            message = str(error).partition("\n")[0]
            if not message.startswith("ReferenceError"):
                line = _LINE.search(str(error))
                return min(int(line[1]) if line else 1, source.rstrip().count("\n") + 1), message
        return None

    if fault := parse(source):
        return fault
    # `enum` is a reserved word with no use: it is harmless in strings, comments and property names, and nowhere else.
    if "import" in source and (fault := parse(_IMPORT.sub("enum", source))):
        return fault[0], _NO_IMPORTS
    # `export … from` imports without the word. The first module that cannot be loaded is the one that is named.
    if reexport := _REEXPORT.search(source):
        try:
            context.module(f"{source}\n{_STOPPER}")
        except _quickjs.JSException as error:
            if "berry:check" not in str(error):
                return source.count("\n", 0, reexport.start()) + 1, _NO_IMPORTS
    # A second default export is an error only if there is a first.
    if not parse(source + "\nexport default 0"):
        return 1, "no default export; write `export default function (input, tools, context) { … }`"
    return None


def check_lua(source: str) -> Fault | None:
    from lupa import lua55  # type: ignore[import-untyped]

    lua = lua55.LuaRuntime(encoding=None)
    message = lua.execute(b"return (select(2, load(..., '=', 't')))", source.encode())
    if message is None:
        return None
    found = re.fullmatch(r"(?s)(?::(\d+): )?(.*)", message.partition(b"\nstack traceback:")[0].decode(errors="replace"))
    assert found
    line = int(found[1] or 1)
    # Lua names only the first byte of a character that it does not know, which may well be invisible.
    if byte := re.search(r"'<\\(\d+)>'", found[2]):
        characters = source.split("\n")[line - 1]
        stray = next((one for one in characters if one.encode()[0] == int(byte[1])), "?")
        return line, found[2].replace(byte[0], f"{stray!r} (U+{ord(stray):04X})")
    return line, found[2]


CHECKERS: dict[str, Callable[[str], Fault | None]] = {"javascript": check_javascript, "lua": check_lua}
