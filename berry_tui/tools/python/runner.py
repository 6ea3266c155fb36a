"""An MCP server on stdio for the functions of one `tools.py`, which it imports at the first call.

It runs in the project's Python, so it needs only the standard library of Python 3.8, and not Berry. A function's value
is the `result` of the structured content. Whatever a function prints goes to the error output.
"""

from __future__ import annotations

import _thread
import contextlib
import dataclasses
import importlib
import io
import json
import linecache
import math
import os
import queue
import signal
import site
import sys
import threading
import time
import traceback
import types
from typing import Any, BinaryIO

# The keys of a result's `_meta`.
CODE = "berry/code"
"""The code of a failure."""
SPENT = "berry/spent"
"""The process is not fit for another call."""
OUTDATED = "berry/outdated"
"""The function was not called, since a module has changed after it was imported."""

_PROTOCOL = "2025-06-18"
_METHOD_NOT_FOUND = -32601
_PR_SET_CHILD_SUBREAPER = 36
_TICK_SECONDS = 0.02
"""How far the times of files may be behind the clock."""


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


def _failed(code: object, message: object) -> dict[str, Any]:
    return {"isError": True, "content": [{"type": "text", "text": str(message)}], "_meta": {CODE: str(code)}}


def _stamp(file: str) -> tuple[float, int, int]:
    try:
        status = os.stat(file)  # noqa: PTH116 - Each call looks at every module, and pathlib is too slow.
    except OSError:
        return 0, 0, 0
    return status.st_ctime, status.st_ino, status.st_size


def _left_running() -> bool:
    """Whether there is another thread or process, which would go on working with no call to answer for it."""
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return threading.active_count() > 1
    return True


class _Shunning:
    """An import finder that refuses the modules in some folders."""

    def __init__(self, folders: tuple[str, ...]) -> None:
        self._folders = tuple(f"{folder}/" for folder in folders)

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        others = (one for one in sys.meta_path if one is not self and hasattr(one, "find_spec"))
        spec = next(filter(None, (one.find_spec(name, path, target) for one in others)), None)
        file = spec.origin if spec and spec.has_location else None
        if file and any(way(file).startswith(self._folders) for way in (os.path.abspath, os.path.realpath)):
            why = "an agent can write there, and this tool runs outside the sandbox"
            raise ImportError(f"{file} was not imported, since {why}. Move the tool to the workspace's .berry/agents.")
        return spec


@dataclasses.dataclass
class Server:
    file: str
    source: str
    tools: list[dict[str, Any]]
    import_from: tuple[str, ...]
    import_not_from: tuple[str, ...]
    most_bytes: int

    def __post_init__(self) -> None:
        self._folder = os.getcwd()  # noqa: PTH109
        self._module: types.ModuleType | None = None
        self._spent = False
        self._stamps: dict[str, tuple[float, int, int] | None] = {}
        """Each imported file as it was then. None if it may have changed since."""

    def serve(self, requests: BinaryIO) -> None:
        """`requests` reads a copy of standard input. The standard streams themselves are left to the functions."""
        messages: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        answers = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        _thread.start_new_thread(_read, (requests, messages))
        while True:
            request = json.loads(messages.get())
            if "id" in request and "method" in request:
                answers.write(json.dumps({"jsonrpc": "2.0", "id": request["id"], **self._answer(request)}).encode())
                answers.write(b"\n")
                answers.flush()

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        method = request["method"]
        if method == "initialize":
            about = {"name": self.file, "version": ""}
            return {"result": {"protocolVersion": _PROTOCOL, "capabilities": {"tools": {}}, "serverInfo": about}}
        if method == "tools/call":
            return {"result": self._call(request["params"]["name"], request["params"].get("arguments") or {})}
        if method in ("tools/list", "ping"):
            return {"result": {"tools": self.tools} if method == "tools/list" else {}}
        return {"error": {"code": _METHOD_NOT_FOUND, "message": f"There is no method {method}."}}

    def _call(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if any(_stamp(file) != then for file, then in self._stamps.items()):
            return {**_failed("tool_error", "A module has changed."), "_meta": {OUTDATED: True, SPENT: True}}
        began, process = time.time() - _TICK_SECONDS, os.getpid()
        result = self._result(name, arguments)
        if os.getpid() != process:  # The function has forked.
            os._exit(0)
        # The process may be killed while it waits, and a late write would be on no call's record.
        for value in (sys.stdout, sys.stderr, *getattr(self._module, "__dict__", {}).values()):
            with contextlib.suppress(Exception):
                if isinstance(value, io.IOBase):
                    value.flush()
        for module in list(sys.modules.values()):
            file = object.__getattribute__(module, "__dict__").get("__file__") if _is_module(module) else None
            if isinstance(file, str) and file != self.file and file not in self._stamps:
                self._stamps[file] = stamp if (stamp := _stamp(file))[0] < began else None
        has_streams = False
        with contextlib.suppress(ValueError):  # A stream may have been detached.
            has_streams = all(stream and not stream.closed for stream in (sys.__stdout__, sys.__stderr__))
        result.setdefault("_meta", {})[SPENT] = self._spent or not (self._module and has_streams) or _left_running()
        return result

    def _result(self, name: str, arguments: dict[str, Any]) -> dict[str, Any]:
        try:
            value = self._run(name, arguments)
        except Failure as failure:
            return _failed(failure.code, failure.message)
        except BaseException as error:  # noqa: BLE001 - The caller is told, whatever it is.
            lines = [one.lineno for one in traceback.extract_tb(error.__traceback__) if one.filename == self.file]
            where = f" (at {self.file}:{lines[-1]})" if lines else ""
            message = f"{name} raised {type(error).__name__}: {error}{where}"
            if isinstance(error, ModuleNotFoundError):
                message += f". Install it for {sys.executable}."
            self._spent = isinstance(error, (ImportError, MemoryError))
            return _failed("tool_error", message)
        try:
            value = _plain(value)
            size = len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace"))
        except Exception as error:  # noqa: BLE001 - The value's own methods may raise anything.
            fix = "Use text, numbers, lists, dicts or dataclasses of them"
            return _failed("not_json", f"The result of {name} is not JSON: {error}. {fix}.")
        if size > self.most_bytes:
            return _failed("too_large", f"The result of {name} is over {self.most_bytes >> 20} MiB. Return less.")
        return {"content": [], "structuredContent": {"result": value}}

    def _run(self, name: str, arguments: dict[str, Any]) -> Any:
        os.chdir(self._folder)
        importlib.invalidate_caches()
        self._module = self._module or self._import()
        if not hasattr(self._module, name):
            raise Failure("unknown_tool", f"{self.file} has no function {name} now.")
        value = getattr(self._module, name)(**arguments)
        if isinstance(value, types.CoroutineType):
            import asyncio

            return asyncio.run(value)
        return value

    def _import(self) -> types.ModuleType:
        if sys.platform == "linux":
            with contextlib.suppress(ImportError, OSError):
                import ctypes

                # A process that a function leaves behind becomes this one's child, where `_left_running` sees it.
                ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        if self.import_not_from:
            sys.meta_path.insert(0, shunning := _Shunning(self.import_not_from))
            site.main()
            sys.meta_path.sort(key=lambda finder: finder is not shunning)
        for name in ("berry_tui", "berry_tui.api"):
            sys.modules[name] = types.ModuleType(name)
        vars(sys.modules["berry_tui"]).update(api=sys.modules["berry_tui.api"], __path__=[])
        vars(sys.modules["berry_tui.api"]).update(tool=tool, Failure=Failure)
        sys.path[:0] = self.import_from
        # The sandbox may not show the file itself.
        linecache.cache[self.file] = len(self.source), None, self.source.splitlines(True), self.file
        module = sys.modules["tools"] = types.ModuleType("tools")
        module.__file__ = self.file
        exec(compile(self.source, self.file, "exec", dont_inherit=True), vars(module))
        return module


def _is_module(value: object) -> bool:
    """Unlike `isinstance`, this reads no attribute, which would make a lazy module load."""
    return issubclass(type(value), types.ModuleType)


def _read(requests: BinaryIO, messages: queue.SimpleQueue[bytes]) -> None:
    """The input ends when Berry does, however that happens. Then all ends, also in the middle of a call."""
    with contextlib.suppress(OSError):
        for line in requests:
            messages.put(line)
    if os.getpgrp() == os.getpid():
        os.killpg(0, signal.SIGTERM)
    os._exit(0)
