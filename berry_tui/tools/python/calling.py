"""One call to a function, run as a command is. So it has the sandbox, undo and clean-up after a crash."""

import asyncio
import json
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib.util import decode_source
from pathlib import Path

from berry_tui.base.failure import Failure
from berry_tui.base.limits import MAX_PAYLOAD_BYTES
from berry_tui.base.programs import find_program
from berry_tui.base.text import well_formed
from berry_tui.base.values import Json, JsonObject
from berry_tui.tools.child import Child, Output, happens
from berry_tui.tools.scope import Scope
from berry_tui.tools.tool import ToolContext

_LEAVING_SECONDS = 2
_ERROR_BYTES = 2 << 10
# Python would look for modules in the working folder first, where an agent may have put a json.py.
_BOOTSTRAP = "import sys; sys.path[:] = filter(None, sys.path); exec(eval(sys.stdin.buffer.readline()))"


def interpreter(file: Path, root: Path, scope: Scope) -> str:
    """The Python for a `tools.py` in the agents folder `root`."""
    for environment in _environments(file, root, scope):
        python = environment / "bin" / "python"
        with suppress(OSError):  # In a shared folder, it could be another user's.
            if os.access(python, os.X_OK) and environment.stat().st_uid in (os.getuid(), file.stat().st_uid):
                return str(python)
    return find_program("python3", scope.environment.for_children) or sys.executable


def _environments(file: Path, root: Path, scope: Scope) -> Iterator[Path]:
    top = root.parent.parent if root.parent.name == ".berry" else root.parent
    for folder in (*(one for one in file.parents if one.is_relative_to(top)), scope.real_folder):
        yield from (folder / ".venv", folder / "venv")
    variables = scope.environment.variables
    yield from (Path(variables[name]) for name in ("VIRTUAL_ENV", "CONDA_PREFIX") if variables.get(name))


def is_the_workspaces(scope: Scope, *paths: str | Path) -> bool:
    """Whether an agent could have changed any of these, or a link on the way to it."""
    roots = {one for folder in scope.writable for one in (folder, folder.resolve())}
    ways = (Path(way) for path in map(Path, paths) for way in (path, path.parent.resolve(), path.resolve()))
    return any(way.is_relative_to(root) for way in ways for root in roots)


class _Printed(Output):
    """What the function prints, and apart from that the answer which follows `mark`."""

    def __init__(self) -> None:
        super().__init__()
        self.mark = f"\0{os.urandom(8).hex()}"
        self.answer: bytearray | None = None
        self._held = b""

    @property
    def is_over(self) -> bool:
        return self.answer is not None and (self.answer.endswith(b"\n") or len(self.answer) > MAX_PAYLOAD_BYTES)

    def add(self, data: bytes) -> None:
        if self.answer is None:
            printed, mark, data = (self._held + data).partition(self.mark.encode())
            cut = -1 if mark else printed.rfind(b"\0", -len(self.mark))
            printed, self._held = (printed, b"") if cut < 0 else (printed[:cut], printed[cut:])
            super().add(printed)
            self.answer = bytearray() if mark else None
        if self.answer is not None and not self.is_over:
            self.answer += data


async def call_function(context: ToolContext, file: Path, root: Path, order: JsonObject) -> Json:
    """`order` has the tool's `name`, its `function` in the file, and the `input`."""
    scope, python = context.scope, interpreter(file, root, context.scope)
    try:
        source = decode_source(await asyncio.to_thread(file.read_bytes))
    except (OSError, SyntaxError, ValueError) as error:
        raise Failure("tool_error", f"Cannot read {file}: {error}. Put it back, or correct it.") from error
    printed, changed, own = _Printed(), asyncio.Event(), is_the_workspaces(scope, file, python)
    confined = scope.policy.sandboxed and (own or scope.policy.mode == "read-only")
    folders = [str(file.parent), *[str(scope.folder)] * is_the_workspaces(scope, file)]
    order = order | {"file": str(file), "source": source, "folders": folders, "mark": printed.mark}
    # Without -E, a variable such as PYTHONPATH could bring the workspace's code into the person's own tool.
    words = python, "-u", *["-E"] * (not own), "-c", _BOOTSTRAP, order["name"]
    child = Child(context, printed, changed.set, confined=confined)
    async with child.running(f"exec {shlex.join(words)}", input="pipe"):
        assert child.input
        child.input.write(f"{Path(__file__).with_name('runner.py').read_text()!a}\n{json.dumps(order)}\n".encode())
        child.input.close()
        while not (printed.is_over or child.exited.is_set()):
            changed.clear()
            await changed.wait()
        await happens(child.exited, _LEAVING_SECONDS)
    return _value(order["name"], printed, child)


def _value(name: str, printed: _Printed, child: Child) -> Json:
    if len(printed.answer or b"") > MAX_PAYLOAD_BYTES:
        raise Failure("too_large", f"The result of {name} is over {MAX_PAYLOAD_BYTES >> 20} MiB. Return less.")
    with suppress(ValueError, RecursionError):
        # By way of text, since Python's JSON may hold halves of characters.
        match json.loads(well_formed(json.dumps(json.loads(printed.answer or b""), ensure_ascii=False))):
            case {"value": value}:
                return value
            case {"code": str(code), "message": str(message)}:
                raise Failure(code, f"{message}\n{child.note}".rstrip())
    ending = f"The process of {name} ended with status {child.status} before it answered, and may have done a part."
    raise Failure("tool_error", f"{ending} It printed:\n{printed.ends(_ERROR_BYTES) or '(nothing)'}")
