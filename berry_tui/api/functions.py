"""Python functions as host tools."""

import asyncio
import contextvars
import inspect
import json
import re
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any, get_type_hints, overload

import msgspec

from berry_tui.base.failure import Failure
from berry_tui.base.text import one_line, well_formed
from berry_tui.base.values import Json, JsonObject
from berry_tui.language.frontmatter import NAME, is_reserved
from berry_tui.language.schemas import check_payload
from berry_tui.tools.tool import HostTool, Tool, ToolContext


@dataclass(frozen=True, slots=True)
class Function:
    call: Callable[..., Any]
    name: str
    read_only: bool

    def __call__(self, *arguments: Any, **named: Any) -> Any:
        return self.call(*arguments, **named)


@overload
def tool(function: Callable[..., Any], *, name: str = "", read_only: bool = False) -> Function: ...
@overload
def tool(*, name: str = "", read_only: bool = False) -> Callable[[Callable[..., Any]], Function]: ...
def tool(function: Callable[..., Any] | None = None, *, name: str = "", read_only: bool = False) -> Any:
    """Give a function options, or mark it in a `tools.py`. Only a `read_only` one is run again after a crash."""
    if function is None:
        return partial(tool, name=name, read_only=read_only)
    return Function(function, name or getattr(function, "__name__", ""), read_only)


def plain(value: object, what: str) -> Json:
    """`value` as JSON would hand it back, so that a restored run sees what the first one saw."""
    try:
        builtins = msgspec.to_builtins(value, str_keys=True, builtin_types=(bytes, bytearray, memoryview))
        data = json.loads(json.dumps(builtins, allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise Failure(
            "not_json",
            f"{what} is not JSON: {one_line(str(error))}. Use text, numbers, lists, dicts or dataclasses of them.",
        ) from error
    check_payload(data)
    return data


def host_tool(function: Function, threads: Executor) -> HostTool:
    name, call = function.name, function.call
    if not re.fullmatch(NAME["pattern"], name) or is_reserved(name):
        raise Failure("usage", f"{name!r} cannot name a tool. Give it another, as in tool(function, name='look_up').")
    arguments, schema = _signature(function)

    async def act(context: ToolContext, input: Json) -> Json:
        try:
            given = msgspec.structs.asdict(msgspec.convert(input, arguments))
        except msgspec.ValidationError as error:
            raise Failure("invalid_input", f"The input does not fit {name}: {error}.") from error
        bound = partial(call, **{key: value for key, value in given.items() if value is not msgspec.UNSET})
        try:
            if inspect.iscoroutinefunction(call):
                value = bound()
            else:
                loop, variables = asyncio.get_running_loop(), contextvars.copy_context()
                value = await loop.run_in_executor(threads, variables.run, _without_stop_iteration, bound)
            if inspect.isawaitable(value):
                value = await value
        except Failure:
            raise
        except (Exception, SystemExit, asyncio.CancelledError) as error:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            text = ": ".join(filter(None, (type(error).__name__, well_formed(str(error)))))
            raise Failure("tool_error", f"{name} raised {text}") from error
        return plain(value, f"The result of {name}")

    effect: Any = "read" if function.read_only else "outside"
    return Tool(name=name, description=inspect.getdoc(_unbound(call)) or name, input=schema, act=act, effect=effect)


def _without_stop_iteration(call: Callable[[], object]) -> object:
    """A future cannot carry a StopIteration, and whoever awaits it would wait for ever."""
    try:
        return call()
    except StopIteration as error:
        raise RuntimeError("StopIteration") from error


def _unbound(call: Callable[..., Any]) -> Callable[..., Any]:
    return _unbound(call.func) if isinstance(call, partial) else call


def _signature(function: Function) -> tuple[type[msgspec.Struct], JsonObject]:
    call, fields = function.call, list[Any]()
    try:
        inner = _unbound(call)
        hints = get_type_hints(inner if inspect.isroutine(inner) else type(inner).__call__, include_extras=True)
        for parameter in inspect.signature(call).parameters.values():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{parameter} cannot be passed by name")
            # What a partial has bound, such as a key or a connection, is not for a model to see or to change.
            if not (isinstance(call, partial) and parameter.name in call.keywords):
                default = () if parameter.default is parameter.empty else (msgspec.UNSET,)
                fields.append((parameter.name, hints.get(parameter.name, Any), *default))
        arguments = msgspec.defstruct("_Arguments", fields, kw_only=True, forbid_unknown_fields=True)
        _, definitions = msgspec.json.schema_components([arguments])
    except (TypeError, NameError, ValueError) as error:
        raise Failure(
            "usage",
            f"{function.name} cannot be a tool: {one_line(str(error))}. Give it named parameters that JSON can fill.",
        ) from error
    schema = definitions.pop("_Arguments")
    del schema["title"]
    return arguments, schema | {"$defs": definitions} if definitions else schema
