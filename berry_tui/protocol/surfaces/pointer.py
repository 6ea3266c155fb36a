"""JSON Pointers into a surface's data. Nothing here changes a value in place."""

import re

from berry_tui.base.values import Json

_INDEX = re.compile(r"0|[1-9][0-9]{0,8}")


def absolute(path: str, scope: str) -> str:
    """`path` from the top of the data. One without a leading slash starts at `scope`, a template's item."""
    if path in ("", "."):
        return scope
    return path.rstrip("/") if path.startswith("/") else f"{scope}/{path}"


def steps(pointer: str) -> list[str]:
    return [step.replace("~1", "/").replace("~0", "~") for step in pointer.split("/")[1:]]


def read(data: Json, pointer: str) -> Json:
    """The value at `pointer`, or None."""
    for step in steps(pointer):
        data = _inside(data, step)
    return data


def writable(data: Json, pointer: str) -> bool:
    """Whether a value can be put at `pointer` without replacing one on the way there."""
    for step in steps(pointer):
        if not (data is None or isinstance(data, dict) or _has_index(data, step)):
            return False
        data = _inside(data, step)
    return bool(pointer)


def write(data: Json, pointer: str, value: Json) -> Json:
    """`data` with `value` at `pointer`, if that is writable."""
    return _written(data, steps(pointer), value) if writable(data, pointer) else data


def _written(data: Json, path: list[str], value: Json) -> Json:
    if not path:
        return value
    step = path[0]
    inner = _written(_inside(data, step), path[1:], value)
    if isinstance(data, list):
        return [*data[: int(step)], inner, *data[int(step) + 1 :]]
    return {**(data or {}), step: inner}


def _inside(data: Json, step: str) -> Json:
    if isinstance(data, dict):
        return data.get(step)
    return data[int(step)] if _has_index(data, step) else None


def _has_index(data: Json, step: str) -> bool:
    return isinstance(data, list) and bool(_INDEX.fullmatch(step)) and int(step) < len(data)
