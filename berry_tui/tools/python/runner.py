"""Makes one call, in the project's Python. It needs only the standard library of Python 3.8, and not Berry.

The order comes as one line of JSON. The answer is a line that starts with the order's `mark`, after all else that the
function has printed.
"""

from __future__ import annotations

import contextlib
import dataclasses
import inspect
import json
import linecache
import math
import os
import sys
import traceback
import types
from typing import Any


class Failure(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code, self.message = code, message


def tool(function: Any = None, **options: Any) -> Any:
    return function or (lambda function: function)


def _plain(value: Any) -> Any:
    """As JSON can hold it. Numbers and arrays of NumPy and pandas count too, and NaN becomes null."""
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, (str, int)):
        return value
    if isinstance(value, dict):
        return {_plain(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [_plain(item) for item in value]
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return _plain(dataclasses.asdict(value))
    for method in ("isoformat", "tolist", "__fspath__", "__float__"):
        if hasattr(type(value), method):
            return _plain(getattr(value, method)())
    raise TypeError(f"it holds a {type(value).__name__}")


def _call(order: dict[str, Any]) -> Any:
    for name in ("berry_tui", "berry_tui.api"):
        sys.modules[name] = types.ModuleType(name)
    vars(sys.modules["berry_tui"]).update(api=sys.modules["berry_tui.api"], __path__=[])
    vars(sys.modules["berry_tui.api"]).update(tool=tool, Failure=Failure)
    sys.path[:0] = order["folders"]
    file, source = order["file"], order["source"]
    # The sandbox may not show the file itself.
    linecache.cache[file] = len(source), None, source.splitlines(True), file
    module = sys.modules["tools"] = types.ModuleType("tools")
    module.__file__ = file
    exec(compile(source, file, "exec", dont_inherit=True), vars(module))
    if not hasattr(module, order["function"]):
        raise Failure("unknown_tool", f"{file} has no function {order['function']} now.")
    value = getattr(module, order["function"])(**order["input"])
    if inspect.iscoroutine(value):
        import asyncio

        return asyncio.run(value)
    return value


def _answer(order: dict[str, Any]) -> str:
    name = order["name"]
    try:
        value = _call(order)
    except Failure as failure:
        return json.dumps({"code": str(failure.code), "message": str(failure.message)})
    except BaseException as error:  # noqa: BLE001 - The caller is told, whatever it is.
        lines = [one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == order["file"]]
        where = f" at {order['file']}:{lines[-1]}" if lines else ""
        message = f"{name} raised {type(error).__name__}{where}: {error}"
        if isinstance(error, ModuleNotFoundError):
            message += f". Install it for {sys.executable}."
        return json.dumps({"code": "tool_error", "message": message})
    try:
        return json.dumps({"value": _plain(value)})
    except (TypeError, ValueError, RecursionError) as error:
        fix = "Use text, numbers, lists, dicts or dataclasses of them"
        return json.dumps({"code": "not_json", "message": f"The result of {name} is not JSON: {error}. {fix}."})


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    with os.fdopen(os.dup(1), "w") as out:
        answer = _answer(order)
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(Exception):
                stream.flush()
        for descriptor in (1, 2):  # A thread that still prints must not get into the answer.
            os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
        out.write(order["mark"] + answer + "\n")


if __name__ == "__main__":
    main()
