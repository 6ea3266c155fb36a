"""The functions that a `tools.py` marks with `@tool`. The file is parsed and never run, so a build is always safe."""

import ast
import re
import warnings
from typing import NamedTuple

from berry_tui.base.values import Json, JsonObject, fields, to_json
from berry_tui.language.frontmatter import NAME, is_reserved
from berry_tui.language.limits import MAX_FILE_BYTES
from berry_tui.language.notes import Note
from berry_tui.language.routine import Function

FILE = "tools.py"

_NOT_UTF8 = "Python cannot read this text; save it as UTF-8"
_TYPES = {"str": "string", "int": "integer", "float": "number", "bool": "boolean", "None": "null"}
_TYPES |= dict.fromkeys(("list", "List", "Sequence", "Iterable"), "array")
_TYPES |= dict.fromkeys(("dict", "Dict", "Mapping"), "object")

_Definition = ast.FunctionDef | ast.AsyncFunctionDef


class Functions(NamedTuple):
    by_name: dict[str, Function]
    errors: list[Note]


def read_functions(path: str, shown: str) -> Functions:
    """`shown` is the file's path in its folder tree."""
    found = Functions({}, [])
    try:
        with open(path, "rb") as file:  # noqa: PTH123
            source = file.read(MAX_FILE_BYTES + 1)
        if len(source) > MAX_FILE_BYTES:
            return Functions({}, [Note(path, 1, f"this is over {MAX_FILE_BYTES >> 20} MiB; import the rest")])
        if b"\0" in source:  # As in UTF-16. Which error Python gives for it depends on its version.
            return Functions({}, [Note(path, 1, _NOT_UTF8)])
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(source)
    except OSError as error:
        return Functions({}, [Note(path, 1, f"this cannot be read: {error.strerror}; fix that")])
    except SyntaxError as error:
        fix = "correct it, or move what needs a newer Python than Berry's into a module that this imports"
        if re.search("'utf-8' codec|Non-UTF-8|encoding", error.msg):
            return Functions({}, [Note(path, error.lineno or 1, _NOT_UTF8)])
        return Functions({}, [Note(path, error.lineno or 1, f"{error.msg}; {fix}")])
    except (ValueError, RecursionError, MemoryError):
        return Functions({}, [Note(path, 1, "this is not Python that can be read; correct it")])
    for node in module.body:
        if isinstance(node, _Definition) and (mark := next(filter(_is_mark, node.decorator_list), None)):
            try:
                name, function = _function(node, mark, shown)
                if name in found.by_name:
                    raise ValueError(f"there is another tool named '{name}'; rename one")
                to_json(function)
                found.by_name[name] = function
            except UnicodeError:
                found.errors.append(Note(path, node.lineno, "an escape in it is half a character; remove it"))
            except RecursionError:
                found.errors.append(Note(path, node.lineno, "a type is nested too deeply; simplify it"))
            except ValueError as error:
                found.errors.append(Note(path, node.lineno, str(error)))
    return found


def _name_of(node: ast.expr) -> str:
    """The last part of a name, as `Optional` is of `typing.Optional`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Constant(value=None):
            return "None"
    return ""


def _is_mark(decorator: ast.expr) -> bool:
    return _name_of(decorator.func if isinstance(decorator, ast.Call) else decorator) == "tool"


def _function(node: _Definition, mark: ast.expr, file: str) -> tuple[str, Function]:
    name, read_only, arguments = node.name, False, node.args
    for option in (*mark.args, *mark.keywords) if isinstance(mark, ast.Call) else ():
        match option:
            case ast.keyword("name", ast.Constant(value=str(given))):
                name = given
            case ast.keyword("read_only", ast.Constant(value=bool(flag))):
                read_only = flag
            case _:
                raise ValueError("@tool takes only name='…' and read_only=True; write their values out")
    if not re.fullmatch(NAME["pattern"], name) or is_reserved(name):
        raise ValueError(f"{name!r} cannot name a tool; give it another, as in @tool(name='look_up')")
    if arguments.posonlyargs or arguments.vararg or arguments.kwarg:
        raise ValueError(f"{node.name} has parameters that cannot be passed by name; name each of them")
    required = [one.arg for one in arguments.args[: len(arguments.args) - len(arguments.defaults)]]
    required += [one.arg for one, value in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True) if not value]
    properties = {one.arg: _schema(one.annotation) for one in (*arguments.args, *arguments.kwonlyargs)}
    return name, Function(file, node.name, ast.get_docstring(node) or name, fields(required, **properties), read_only)


def _schema(node: ast.expr | None) -> JsonObject:
    """A type that is not JSON's own takes any value."""
    match node:
        case None:
            return {}
        case ast.Constant(value=str(text)):
            try:
                return _schema(ast.parse(text, mode="eval").body)
            except SyntaxError:
                return {}
        case ast.BinOp(left, ast.BitOr(), right):
            return _either([left, right])
        case ast.Subscript(outer, inner):
            return _generic(_name_of(outer), inner.elts if isinstance(inner, ast.Tuple) else [inner])
    return {"type": _TYPES[name]} if (name := _name_of(node)) in _TYPES else {}


def _either(nodes: list[ast.expr]) -> JsonObject:
    schemas = [branch for schema in map(_schema, nodes) for branch in schema.get("anyOf", [schema])]
    return {"anyOf": schemas} if all(schemas) else {}


def _generic(name: str, inner: list[ast.expr]) -> JsonObject:
    if not inner:
        return {}
    constants: list[Json] = [one.value for one in inner if isinstance(one, ast.Constant)]
    if name == "Annotated":
        notes = [one.value for one in inner[1:] if isinstance(one, ast.Constant) and isinstance(one.value, str)]
        return _schema(inner[0]) | ({"description": notes[0]} if notes else {})
    if name == "Literal" and len(constants) == len(inner):
        return {"enum": constants} if all(isinstance(one, str | int | None) for one in constants) else {}
    if name in ("Optional", "Union"):
        return _either([*inner, *[ast.Constant(None)] * (name == "Optional")])
    if kind := _TYPES.get(name):
        return {"type": kind, "items" if kind == "array" else "additionalProperties": _schema(inner[-1])}
    return {}
